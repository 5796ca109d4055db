# jumar play overcooked --config recipes/srma-overcooked-acceptance.yaml
# SRMA's Table 3: harmful and helpful proposals accepted, and the last risk. Also the held-out forecast.
# Point OPENAI_BASE_URL at a server with this model, or give --model. --dry-run says what it will cost.
model: MiniMax-M2.7
layout: cramped_room
seeds: 5
audit: 5
rounds: 12 # up to 81 decisions a seed; the paper fits 412 from its five
arms: [no-memory, free-form, self-gated, grounded]
