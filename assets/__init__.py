"""Data sets, trained networks, architectures, samples and the font."""
