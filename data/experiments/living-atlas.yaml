# The scheduled deployments in prefect.yaml draw this file. Add a model, and the next run draws it.
version: 1
out: ../../atlas
grid: {step: 6}
models:
  - hf:HuggingFaceTB/SmolLM2-135M-Instruct
analysis: {score: true}
