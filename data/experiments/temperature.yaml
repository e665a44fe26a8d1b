# A question of your own whose answer is a number. To score it, add a raster of mean temperatures:
#   blind-earth draw --experiment data/experiments/temperature.yaml --truth temperature.tif
version: 1
out: ../../atlas
grid: {step: 15}
models:
  - hf:HuggingFaceTB/SmolLM2-135M-Instruct
questions:
  - title: temperature
    prompt: >-
      What is the mean yearly air temperature at this location, in °C?
      Answer with only the number. {coordinates}
    range: [-60, 40]
    unit: °C
    # Small models do best with a short list. Remove these three keys for a hosted model.
    form: completion
    heading: "The mean yearly air temperature at each location, in °C:"
    examples:
      - {lat: 47.9, lon: 106.9, value: -1}
      - {lat: -3.1, lon: -60.1, value: 27}
      - {lat: -77.8, lon: 166.7, value: -17}
      - {lat: 21.3, lon: -157.9, value: 25}
      - {lat: -33.9, lon: 18.4, value: 17}
      - {lat: 64.1, lon: -21.9, value: 5}
