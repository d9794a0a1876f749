"""The kernels that train and evaluate. They check no bounds: core/training works those out."""
