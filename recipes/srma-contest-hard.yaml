# jumar play contest --config recipes/srma-contest-hard.yaml
# The `hard` row of the SRMA paper's Table 2. Its SRMA arm is grounded here.
# Give --base-url for your server, and --model for its name there.
setting: hard
arms: [oracle, epsilon-greedy, no-memory, grounded]
seeds: 5
model: MiniMax-M2.7
base_url: http://localhost:8000/v1
