# Llama 3.1 70B beside Hermes 3, which was tuned from the same base: what did tuning do to the map?
# Needs OPENROUTER_API_KEY.
#
#     blind-earth draw --experiment data/experiments/parent-and-fine-tune.yaml
#     blind-earth compare atlas/maps/llama-70b.tif atlas/maps/hermes-70b.tif
#     blind-earth figure llama-70b hermes-70b --difference --view debiased -o hermes.pdf
#
# Each model is asked at its cheapest OpenRouter host that gives logprobs. Hosts run models at
# different precisions, so for a strict comparison give both entries the same `upstream`.
version: 1
out: ../../atlas
models:
  - id: openrouter:meta-llama/llama-3.1-70b-instruct
    name: llama-70b
    title: Llama 3.1 70B Instruct
    group: Llama 3.1 70B
  - id: openrouter:nousresearch/hermes-3-llama-3.1-70b
    name: hermes-70b
    title: Hermes 3 70B
    group: Llama 3.1 70B
limits: {budget: 5, concurrency: 32}
analysis: {score: true}
