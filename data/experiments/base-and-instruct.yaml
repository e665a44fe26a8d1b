# A base model beside its instruct version. In the completion form, both get the same tokens.
version: 1
out: ../../atlas
grid: {step: 6}
models:
  - {id: "hf:HuggingFaceTB/SmolLM2-135M", title: "Base, completion", group: SmolLM2 135M}
  - id: hf:HuggingFaceTB/SmolLM2-135M-Instruct
    form: completion
    title: Instruct, completion
    group: SmolLM2 135M
  - {id: "hf:HuggingFaceTB/SmolLM2-135M-Instruct", title: "Instruct, chat", group: SmolLM2 135M}
analysis: {score: true}
