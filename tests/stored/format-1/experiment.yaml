# The two compatible: models were the tests' scripted server. Nothing listens there now.
version: 1
out: atlas
report: false
grid: {step: 90}
models:
  - hf:HuggingFaceTB/SmolLM2-135M-Instruct
  - {id: "compatible:stand-in", base_url: "http://127.0.0.1:44529/v1", price: [1, 2]}
  - {id: "compatible:stand-in", base_url: "http://127.0.0.1:44529/v1", mode: sample}
