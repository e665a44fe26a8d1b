# Draws the two maps land-or-water-*.tif of this folder again, with 10 GB of downloads.
version: 1
out: ../../atlas
grid: {step: 6}
models:
  - id: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
    name: land-or-water-smollm2-1.7b
    title: SmolLM2 1.7B
    group: Land or water
  - id: hf:HuggingFaceTB/SmolLM3-3B
    name: land-or-water-smollm3-3b
    title: SmolLM3 3B
    group: Land or water
analysis: {score: true}
