def kill(process):
    """Returns once it has let go of its files. Its stdout must be a pipe.

    On Windows a virtual environment's Python is a launcher, and the real one outlives it briefly.
    """
    process.kill()
    process.stdout.read()
    process.wait()
