"""Meta Agent Search: agents as code, the archive that holds them, and the search that adds to it."""
