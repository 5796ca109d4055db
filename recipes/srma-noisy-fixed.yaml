# jumar simulate --config recipes/srma-noisy-fixed.yaml
# The SRMA paper's noisy-verifier table: the rows "one sample" and "fixed K = 5", with "higher sum on 3 items" between.
# The paper gives no noise model, so this is Jumar's (docs/tune.md). Its share of worsening proposals accepted is
# false_accepts / worse_proposals here, and its score is replaced by the final risk, `mean`.
process: noisy
runs: 100000
horizon: 2502 # enough rounds to spend the budget one item at a time
set:
  rule: fixed
  max_probes: [1, 3, 5]
  budget: 5000
  r0: 0.65
  helpful: 0.5
  gain: 0.5
  harm: 0.3
  shared: 0.5
  proposal_calls: 10
