"""The engine: layers, kernels, traces, losses, optimizers and training."""
