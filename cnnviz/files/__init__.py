"""Pictures, data sets and network files."""
