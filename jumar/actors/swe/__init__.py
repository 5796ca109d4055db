"""SWE-bench's sandboxed work, on this machine or on the nodes of a cluster."""
