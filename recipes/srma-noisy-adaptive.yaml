# jumar simulate --config recipes/srma-noisy-adaptive.yaml
# The row "adaptive" of the SRMA paper's noisy-verifier table, as Proposition 4's gate made valid under repeated looks,
# beside Jumar's two rules, each at its defaults. The noise model and the columns are those of srma-noisy-fixed.yaml.
process: noisy
runs: 100000
horizon: 320 # enough rounds to spend the budget eight items at a time
set:
  rule: [hoeffding-adaptive, betting, climb]
  delta: 0.05
  budget: 5000
  r0: 0.65
  helpful: 0.5
  gain: 0.5
  harm: 0.3
  shared: 0.5
  proposal_calls: 10
