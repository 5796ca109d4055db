# jumar search --config recipes/adas-figure3-arc.yaml
# ADAS, Figure 3: the search on ARC.
# Paths are those in a clone of github.com/ShengranHu/ADAS. Set OPENAI_BASE_URL and OPENAI_API_KEY; --dry-run gives the cost.
# The paper drew its 80 tasks from those with small grids. To do so too, give a folder of those as DATA.
data: ADAS/dataset/ARC-800-tasks/training
model: gpt-3.5-turbo-0125
meta: {model: gpt-4o-2024-05-13}
strategy: paper
generations: 25
reflections: 2
repairs: 2
train_share: 0.01
test_share: 0.74
gate_questions: 20
test_questions: 60
repeats: 5
