"""Turn a quantity into the pure number that it stands for, or refuse its unit.

A library is looked up in `sys.modules`, since none of its values exists before it is imported.
"""

import datetime
import sys
from typing import Any

import numpy as np

from ..errors import InputTypeError, InputValueError

_BARE = frozenset({float, int, complex, bool, np.float64, np.int64, np.complex128})
_TIMES = (np.datetime64, np.timedelta64, datetime.date, datetime.time, datetime.timedelta)


def are_bare(items: list | tuple) -> bool:
    """Return whether a list holds only ordinary numbers. This is far quicker than a loop."""
    return _BARE.issuperset(map(type, items))


def without_units(value: Any, name: str) -> Any:
    """Return a value with no quantity in it, or in its lists. Anything else stays as it is."""
    if isinstance(value, list | tuple):
        if are_bare(value):
            return value
        items = [without_units(item, name) for item in value]
        return items if isinstance(value, list) else tuple(items)
    is_array = isinstance(value, np.ndarray)
    if isinstance(value, _TIMES) or (is_array and value.dtype.kind in "mM"):
        raise InputTypeError(
            f"{name} needs numbers, but got dates or durations. Divide a duration by the unit "
            "that the model uses, as in `(time - start) / np.timedelta64(1, 's')`."
        )
    pint, astropy = sys.modules.get("pint"), sys.modules.get("astropy.units")
    if pint and isinstance(value, pint.Quantity):
        if not value.dimensionless:
            raise _refusal(name, value.units, ".m_as(unit)")
        return value.m_as("dimensionless")
    # A table's column has a unit too, without being a Quantity.
    if astropy and is_array and isinstance(getattr(value, "unit", None), astropy.UnitBase):
        value = value if isinstance(value, astropy.Quantity) else astropy.Quantity(value)
    if astropy and isinstance(value, astropy.Quantity):
        if not value.unit.is_equivalent(astropy.dimensionless_unscaled):
            raise _refusal(name, value.unit, ".to_value(unit)")
        return value.to_value(astropy.dimensionless_unscaled)
    # Other libraries, such as unyt, subclass ndarray, and NumPy would drop their units.
    if is_array and str(getattr(value, "units", "")) not in ("", "dimensionless"):
        raise _refusal(name, value.units, "its magnitude")
    return value


def require_no_units(out: Any) -> None:
    """Refuse an `out` whose unit would give the pure numbers put in it another meaning."""
    for array in out if isinstance(out, tuple) else [out]:
        if isinstance(array, np.ndarray) and (hasattr(array, "unit") or hasattr(array, "units")):
            raise InputTypeError("`out` has a unit, and results have none. Pass a plain array.")


def _refusal(name: str, unit: object, fix: str) -> InputValueError:
    return InputValueError(
        f"The value for {name} has the unit {unit}, and symad computes with pure numbers. "
        f"Pass `{fix}` in the unit that the model uses, which is radians for an angle."
    )
