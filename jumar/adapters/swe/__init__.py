"""SWE-bench outside the engine: the official grader, environments and mini-swe-agent."""
