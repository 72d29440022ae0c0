"""The witness's own ODE solver, which shares no method and no derivative rule with the kernels'.

It collocates a polynomial in each step, on dual numbers. It has no sensitivity equations and no
rule for a switch: the time of a switch is just one more dual number, from which it starts again.
"""
