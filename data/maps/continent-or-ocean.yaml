# Draws the three maps continent-or-ocean-*.tif of this folder again, with 26 GB of downloads.
version: 1
out: ../../atlas
grid: {step: 6}
questions: {use: continent-or-ocean, form: completion}
models:
  - id: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
    name: continent-or-ocean-smollm2-1.7b
    title: SmolLM2 1.7B
    group: Continent or ocean
  - id: hf:HuggingFaceTB/SmolLM3-3B
    name: continent-or-ocean-smollm3-3b
    title: SmolLM3 3B
    group: Continent or ocean
  - id: hf:ibm-granite/granite-3.3-8b-instruct
    name: continent-or-ocean-granite-8b
    title: Granite 3.3 8B
    group: Continent or ocean
analysis: {score: true}
