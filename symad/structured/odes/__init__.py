"""The solution of an ODE as a node. Its derivatives are ODEs too, and `stepping` solves them."""

from .nodes import ODE
from .paths import PATH

__all__ = ["ODE", "PATH"]
