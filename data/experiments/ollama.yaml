# A model served by Ollama on this machine: free, and needs no key.
#
#     ollama pull qwen2.5:7b
#     blind-earth draw --experiment data/experiments/ollama.yaml
#
# If you pull newer weights for the same tag, every cell is asked again and you get a new map.
version: 1
out: ../../atlas
grid: {step: 6}
models:
  - id: ollama:qwen2.5:7b
    title: Qwen 2.5 7B (Ollama)
    # base_url: http://another-machine:11434/v1
limits:
  concurrency: 2 # Ollama answers one request at a time, unless OLLAMA_NUM_PARALLEL is set
analysis: {score: true}
