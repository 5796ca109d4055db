"""SWE-bench: instances, patches, scheduling, verdicts and the gated repair loop."""
