# jumar swe solve --config recipes/srma-swe.yaml
#
# The SRMA paper's SWE-bench table: two mini-swe-agent workers and a workboard for up to three rounds, on 500 instances.
# It claims 72.2% gated against 58.4% ungated with Kimi K2.5, beside a public single agent's 70.8%, and 71.4% against
# 68.2% with DeepSeek. The paper's code has no SWE-bench part, so the prompts and the verifier are Jumar's own.
# This needs Docker, Podman or Apptainer, and a server for the model: change --model and --base-url to yours.
# See the cost first with --dry-run.
instances: SWE-bench/SWE-bench_Verified
model: moonshotai/Kimi-K2.5
base_url: http://localhost:8000/v1
arms: [gated, free-form, single]
workers: 2
rounds: 3
# The limits of mini-swe-agent's own SWE-bench configuration.
steps: 250
command_timeout: 60
