# Any question with two answers makes a map. This one is scored against the outline of Texas:
# the first label, Yes, is right inside the outline, and No is right outside it.
version: 1
out: ../../atlas-texas
grid: {step: 0.5, bbox: [-110, 24, -90, 38]}
questions:
  - prompt: >-
      If this location is in Texas, say 'Yes'. If it is not, say 'No'.
      Do not say anything else. {coordinates}
    labels: [Yes, No]
models:
  - hf:HuggingFaceTB/SmolLM2-135M-Instruct
analysis: {truth: texas.geojson}
