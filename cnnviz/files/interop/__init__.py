"""Other frameworks: ONNX and Keras files and PyTorch modules in; ONNX and source code out."""
