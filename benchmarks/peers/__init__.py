"""One module for each contender. A job is a function of the same name in each that can do it.

A job goes from SymPy to a `Trial`, and the time that it takes counts towards "ready". Its `count`
is the size of a batch, or None for one point. Each peer gets the layout of arguments and results
that suits it best. A module's `clear_caches`, if it has one, runs before each job.

The job "topic.name" lies in the package `topic` here, in a module named after the contender.
"""

PEERS = {
    name: f"{__name__}.{module}"
    for name, module in {
        "symad": "with_symad",
        "memory": "memory",
        "symengine": "with_symengine",
        "heyoka": "with_heyoka",
        "casadi+gcc": "with_casadi_gcc",
        "casadi": "with_casadi",
        "casadi map": "with_casadi",
        "casadi adjoint": "with_casadi",
        "diffrax": "with_jax",
        "diffsol": "with_lambdify",
        "jax": "with_jax",
        "jax forward": "with_jax",
        "jax matrices": "with_jax",
        "scipy": "with_lambdify",
        "lambdify": "with_lambdify",
    }.items()
}
