# The compatible: model was the tests' scripted server, at another port. Nothing listens there now.
version: 1
out: atlas
report: false
grid: {points: towns.csv}
questions: [where, elevation]
models:
  - {id: "hf:HuggingFaceTB/SmolLM2-135M-Instruct", form: completion}
  - {id: "compatible:stand-in", base_url: "http://127.0.0.1:9/v1", server_name: lab, samples: 2}
analysis: {truth: towns.csv, truth_column: height}
