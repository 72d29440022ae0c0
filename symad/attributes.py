"""What users set on a callable of symad's, such as an event's `terminal` and `direction`."""

from typing import Any


def user_attributes(obj: object) -> dict[str, Any]:
    """Return the public attributes that the object's classes neither define nor declare."""
    kinds = [kind for kind in type(obj).__mro__ if kind.__module__.startswith("symad.")]
    own = {name for kind in kinds for name in (*vars(kind), *kind.__annotations__)}
    return {k: v for k, v in vars(obj).items() if not k.startswith("_") and k not in own}
