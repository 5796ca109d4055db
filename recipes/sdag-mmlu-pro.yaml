# jumar sdag eval --config recipes/sdag-mmlu-pro.yaml
# The MMLU-Pro column of the S-DAG paper's main table (arXiv 2511.06727), less its GraphRouter row.
# Download the data set to the path below, or name your copy after `eval`. The subset is drawn anew.
# The labeller and the single models are reached at OPENAI_BASE_URL, or --base-url, under these names.
# The pool needs 8 A100s of 40 GB, or --waves.
data: data/mmlu_pro.parquet
pool: paper-a100-40
encoder: google-bert/bert-base-uncased
labeller_model: qwen-turbo-0919
min_subjects: 2
test_share: 0.3
train_limit: 1173
limit: 503
profile_limit: 200
repeats: 3
temperature: 0.7
reply_tokens: 4096
baseline: sdag
methods:
  - cot:gpt-4o-mini
  - cot:Qwen/Qwen2.5-72B-Instruct
  - cot:meta-llama/Llama-3.3-70B-Instruct
  - cot:Qwen/Qwen2.5-7B-Instruct
  - self-refine:Qwen/Qwen2.5-7B-Instruct
  - moe:paper
  - debate:Qwen/Qwen2.5-7B-Instruct
  - symbolic-moe
  - sdag:paper  # the paper's S-DAG, with its row-normalised matching
  # Not in the paper:
  - sdag
  - cascade
  - best-single
  - vote
