# jumar search --config recipes/adas-table1-mmlu.yaml
# ADAS, Table 1, multi-task.
# Paths are those in a clone of github.com/ShengranHu/ADAS. Set OPENAI_BASE_URL and OPENAI_API_KEY; --dry-run gives the cost.
# For the table's prompt-optimisation row, add --strategy opro. For its baselines: jumar agents eval RUN DATA.
data: ADAS/dataset/mmlu.csv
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
