# jumar agents eval --config recipes/adas-table3-models.yaml
# ADAS, Table 3: agents found on ARC, run on other models.
# Paths are those in a clone of github.com/ShengranHu/ADAS. Set OPENAI_BASE_URL and OPENAI_API_KEY; --dry-run gives the cost.
# This is the GPT-3.5 column. For GPT-4, Claude Haiku and Claude Sonnet, give --model and --base-url.
# The paper moved the three agents that did best on its test split. These are the five seeds and the best on validation.
archive: ADAS/results/arc_gpt3.5_results.json
data: ADAS/dataset/ARC-800-tasks/training
agent: [0, 1, 2, 3, 4, best]
model: gpt-3.5-turbo-0125
limit: 60
repeats: 5
