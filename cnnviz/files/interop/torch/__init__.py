"""PyTorch: live modules in, source code out."""
