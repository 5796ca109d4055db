"""Starting and joining Ray."""
