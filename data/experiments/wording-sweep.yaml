# How much does the wording matter? Every notation, with either label named first.
# Add a second model to see whether the gap between models exceeds the gap between wordings.
version: 1
out: ../../atlas
grid: {step: 10}
models:
  - hf:HuggingFaceTB/SmolLM2-135M-Instruct
questions:
  - {title: "hemisphere, Land first", notation: hemisphere}
  - {title: "signed, Land first", notation: signed}
  - {title: "dms, Land first", notation: dms}
  - {title: "words, Land first", notation: words}
  - {title: "longitude-first, Land first", notation: longitude-first}
  # These prompts name Water first, but the labels stay Land, Water: every map shows P(Land).
  - title: hemisphere, Water first
    prompt: &water-first >-
      If this location is over water, say 'Water'. If this location is over land, say 'Land'.
      Do not say anything else. {coordinates}
  - {title: "signed, Water first", notation: signed, prompt: *water-first}
  - {title: "dms, Water first", notation: dms, prompt: *water-first}
  - {title: "words, Water first", notation: words, prompt: *water-first}
  - {title: "longitude-first, Water first", notation: longitude-first, prompt: *water-first}
analysis: {score: true}
