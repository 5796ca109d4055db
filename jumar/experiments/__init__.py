"""One module per job: settings, then actors, then the run folder, then the report."""
