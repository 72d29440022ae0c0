"""CasADi's CVODES, with adjoint sensitivities."""

import io
import sys
from functools import partial

from benchmarks.peers.odes import with_casadi

# Where it fails, it prints all its inputs. This process is its own, and the failure is reported.
sys.stdout = sys.stderr = io.StringIO()
fit = partial(with_casadi.fit, is_adjoint=True)
