# jumar play contest --config recipes/srma-contest-drift.yaml
# The SRMA paper's table on drift. Its text-only gate is self-gated here, and its re-anchored one is grounded.
# Give --base-url for your server, and --model for its name there.
setting: drift
arms: [oracle, self-gated, stale-anchor, grounded]
seeds: 5
model: MiniMax-M2.7
base_url: http://localhost:8000/v1
