"""Making a photo or a drawing of handwriting look like an MNIST digit.

`paper` takes away the ground and `ruling` its lines, `ink` picks the marks that belong to the
writing, and `pen` gives them MNIST's size and stroke width. None of it needs compiling.
"""
