# Qwen 2.5 from 0.5B to 72B: at what size do continents appear?
#
#     blind-earth plan --experiment data/experiments/qwen-ladder.yaml    # the cost; needs no key
#     blind-earth draw --experiment data/experiments/qwen-ladder.yaml
#     blind-earth figure atlas --against params -o ladder.pdf
#
# The small sizes run on your machine, and the large ones need OPENROUTER_API_KEY.
# Hosted models get retired: take out any that is no longer offered.
version: 1
out: ../../atlas
models:
  - {id: "hf:Qwen/Qwen2.5-0.5B-Instruct", title: Qwen 2.5 0.5B, group: Qwen 2.5, step: 6}
  - {id: "hf:Qwen/Qwen2.5-1.5B-Instruct", title: Qwen 2.5 1.5B, group: Qwen 2.5, step: 6}
  - {id: "hf:Qwen/Qwen2.5-3B-Instruct", title: Qwen 2.5 3B, group: Qwen 2.5, step: 6}
  - {id: "openrouter:qwen/qwen-2.5-7b-instruct", title: Qwen 2.5 7B, group: Qwen 2.5, params: 7.6B}
  - {id: "openrouter:qwen/qwen-2.5-72b-instruct", title: Qwen 2.5 72B, group: Qwen 2.5, params: 72.7B}
limits:
  budget: 3 # USD in total, for all these models and all runs of this file
  concurrency: 32
analysis: {score: true}
