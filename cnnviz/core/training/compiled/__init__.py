"""The compiled engine. It only makes things fast, so a learner need not read it.

A network becomes a program: a table of calls to tuned kernels, which one compiled loop runs on
several threads without the GIL. How the work is cut does not depend on their number, so neither
does the result.

    kernels/               the arithmetic, on SIMD vectors in portable LLVM IR
    layout, instructions   matrices, and calls on them
    multiplying            the two products that do all the multiplying
    engine, compiling      a program for batches: load, forward, loss, backward, update
    plan, program          what its layers share, and how its calls become tasks
    layer_calls, ...       each operation as calls
    picture/               a program for one picture, which fills a trace

A matrix is a start and two tables of offsets, so padding, stride, dilation and transposing cost no
code. In a batch, a vector holds the same cell of 8 pictures, or of 16 with AVX-512, so a map's edge
needs none either. Lanes that hold no picture get no gradient and count in no statistic.

Convolutions are shared out by pictures and then by cells, large dense layers by units, and batch
normalisation by channels, so that its statistics are those of the whole batch.
"""
