# The compatible: model was the tests' scripted server, at another port. Nothing listens there now.
version: 1
out: atlas
report: false
grid: {step: 90}
questions:
  - {prompt: "How many people live at {coordinates}?", range: [1, 4e7], unit: people, log: true}
models:
  - {id: "compatible:stand-in", base_url: "http://127.0.0.1:9/v1", server_name: lab, samples: 2}
