# Three sizes of one family, on your own machine.
version: 1
out: ../../atlas
grid: {step: 4}
models:
  - {id: "hf:HuggingFaceTB/SmolLM2-135M-Instruct", title: SmolLM2 135M, group: SmolLM2}
  - {id: "hf:HuggingFaceTB/SmolLM2-360M-Instruct", title: SmolLM2 360M, group: SmolLM2}
  - {id: "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct", title: SmolLM2 1.7B, group: SmolLM2}
analysis: {score: true}
