"""Plain loops. They run a trace, are shown to the learner, and check the tuned kernels.

They fill arrays that the caller made, and check no bounds: layers validate shapes first.
Totals are kept in float64, so a recorded number is its exact sum, rounded once.
"""
