# jumar search --config recipes/adas-table6-unseeded.yaml
# ADAS, Table 6: a search without the hand-designed agents, on MGSM.
# Paths are those in a clone of github.com/ShengranHu/ADAS. Set OPENAI_BASE_URL and OPENAI_API_KEY; --dry-run gives the cost.
# The archive starts from Chain-of-Thought alone, where the paper's starts empty.
# For the other columns, add --no-baselines to the recipes of Table 1.
data: ADAS/dataset/mgsm
model: gpt-3.5-turbo-0125
meta: {model: gpt-4o-2024-05-13}
strategy: paper
generations: 30
reflections: 2
repairs: 2
train_share: 0.01
test_share: 0.7
gate_questions: 128
test_questions: 800
repeats: 1
baselines: false
