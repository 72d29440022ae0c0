"""CasADi's CVODES, with adjoint sensitivities."""

from functools import partial

from benchmarks.peers.odes import with_casadi

fit = partial(with_casadi.fit, is_adjoint=True)
