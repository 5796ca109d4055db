# jumar search --config recipes/adas-table1-gpqa.yaml
# ADAS, Table 1, science.
# Paths are those in a clone of github.com/ShengranHu/ADAS. Set OPENAI_BASE_URL and OPENAI_API_KEY; --dry-run gives the cost.
# For the table's prompt-optimisation row, add --strategy opro. For its baselines: jumar agents eval RUN DATA.
# Splits are drawn by hash, so they come near the paper's 32 and 166 questions and need not meet them.
data: ADAS/dataset/gpqa_diamond.csv
model: gpt-3.5-turbo-0125
meta: {model: gpt-4o-2024-05-13}
strategy: paper
generations: 30
reflections: 2
repairs: 2
train_share: 0.01
test_share: 0.83
gate_questions: 32
test_questions: 166
repeats: 5
