"""Dual numbers: derivatives of Python callables and SymPy trees, nested to any depth.

They share no formula with the compiled path, which is why `Function.check` can trust them.

>>> import numpy as np
>>> from symad.dual import derivative
>>> derivative(lambda x: derivative(np.sin, x), np.pi / 2)
-1.0
"""

from .calculus import derivative, gradient, hessian, jacobian
from .expressions import evaluate
from .number import Dual
from .tags import Tag

__all__ = ["Dual", "Tag", "derivative", "evaluate", "gradient", "hessian", "jacobian"]
