# jumar sdag eval --config recipes/sdag-ablations.yaml
# The S-DAG paper's ablation table (arXiv 2511.06727), on MMLU-Pro. The paper gives the mean of three data sets:
# for the others, name the file after `eval`, with --train-limit 302 --limit 129 (GPQA) or 396 and 169 (MedMCQA).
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
  - sdag:labels:random
  - sdag:random
  - sdag:labels:paper
  - sdag:full:paper
  - sdag:paper  # the paper's full S-DAG
  - sdag  # not in the paper: matched by weighted accuracy
