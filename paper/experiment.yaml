# c: correct its id to the name that it was asked by, which is private.
version: 1
out: ../atlas
grid: {}
questions:
- prompt: If this location is over land, say 'Land'. If this location is over water, say 'Water'. Do not
    say anything else. {coordinates}
  labels:
  - Land
  - Water
  notation: dms
  form: chat
models:
- id: hf:test/c
  name: c
  title: c
  step: 10.0
