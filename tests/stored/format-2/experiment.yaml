# The two compatible: models were the tests' scripted server. Nothing listens there now.
version: 1
out: atlas
report: false
grid: {step: 15, region: Australia}
questions: [land, country]
models:
  - {id: "hf:HuggingFaceTB/SmolLM2-135M-Instruct", form: completion}
  - {id: "compatible:stand-in", base_url: "http://127.0.0.1:39253/v1"}
  - {id: "compatible:stand-in", base_url: "http://127.0.0.1:39253/v1", mode: sample}
