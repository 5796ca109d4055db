"""Resource Contest: an orchestrator shares a budget among workers whose caps are hidden."""
