# jumar play overcooked --config recipes/srma-overcooked.yaml
# SRMA's Table 1: score and first delivery by arm. For its other two columns, add
# --layout asymmetric_advantages or --layout centre_pots.
# Point OPENAI_BASE_URL at a server with this model, or give --model. --dry-run says what it will cost.
model: MiniMax-M2.7
layout: cramped_room
horizon: 200
seeds: 5
arms: [optimal, greedy, no-memory, free-form, self-gated, grounded]
