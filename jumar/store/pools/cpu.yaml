# Three small models that run on a CPU, in about 9 GiB. They show that the machinery works, not what experts can do.
experts:
  - {name: small, model: HuggingFaceTB/SmolLM2-135M-Instruct, run: embedded, context: 2048}
  - {name: medium, model: HuggingFaceTB/SmolLM2-360M-Instruct, run: embedded, context: 2048}
  - {name: large, model: HuggingFaceTB/SmolLM2-1.7B-Instruct, run: embedded, context: 2048}
