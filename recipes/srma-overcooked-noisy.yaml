# jumar play overcooked --config recipes/srma-overcooked-noisy.yaml
# SRMA's noisy-verifier table: one sample, five, or as many as the evidence needs.
# Point OPENAI_BASE_URL at a server with this model, or give --model. --dry-run says what it will cost.
model: MiniMax-M2.7
layout: cramped_room
seeds: 5
audit: 5
arms: [one-sample, fixed-5, adaptive]
