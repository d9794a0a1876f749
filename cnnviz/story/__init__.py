"""A pass as a timeline of frames."""
