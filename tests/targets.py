"""CPUs by name. Code for any of them can be generated anywhere, and is run where it can be."""

import pytest

from symad.codegen.machine import Target, host

_X86 = host().triple if host().triple.startswith("x86") else "x86_64-unknown-linux-gnu"
_ARM = host().triple if host().triple.startswith(("aarch", "arm")) else "aarch64-unknown-linux-gnu"
_AVX2 = "+avx,+avx2,+fma"
TARGETS = {
    "avx512": Target(_X86, "x86-64-v4", f"{_AVX2},+avx512f,+avx512dq,+avx512vl", 8, True),
    "avx2": Target(_X86, "haswell", _AVX2, 4, True),
    "sse2": Target(_X86, "x86-64", "", 2, False),
    "neon": Target(_ARM, "generic", "", 2, True),
}


def can_run(target):
    wanted, present = (set(t.features.split(",")) - {""} for t in (target, host()))
    return target.triple == host().triple and wanted <= present


def running_on(*names):
    """Give a test each of these targets, or all, as `target`."""
    skipped = pytest.mark.skip(reason="this CPU cannot run it")
    cases = [
        pytest.param(TARGETS[name], id=name, marks=() if can_run(TARGETS[name]) else skipped)
        for name in names or TARGETS
    ]
    return pytest.mark.parametrize("target", cases)
