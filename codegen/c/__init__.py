"""The C back end: a program as C99 text."""

from .source import NAME, Parameter, c_source, identifiers

__all__ = ["NAME", "Parameter", "c_source", "identifiers"]
