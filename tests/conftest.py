import pytest

from symad.calling import kernel, source
from symad.calling.ports import lower
from symad.codegen.program.types import verify


@pytest.fixture(autouse=True)
def verified_programs(monkeypatch):
    """Check the types of every program that a test lowers."""

    def verified(*args, **kwargs):
        lowered = lower(*args, **kwargs)
        verify(lowered.program)
        return lowered

    for module in (kernel, source):
        monkeypatch.setattr(module, "lower", verified)
