"""heyoka's `diff_tensors` and `cfunc`, which brings its own SIMD and threads."""

import timeit
from functools import partial

import heyoka as hy
import numpy as np

from benchmarks.harness.trial import Trial
from benchmarks.models.workload import Workload
from benchmarks.peers.translate import translate

hy.llvm_state.set_diskcache_enabled(False)
clear_caches = hy.llvm_state.clear_memcache

SPELLINGS = {
    "add": lambda terms: hy.sum([hy.expression(t) if isinstance(t, float) else t for t in terms]),
    **{"where": hy.select, "lt": hy.lt, "le": hy.lte, "gt": hy.gt, "ge": hy.gte},
}


def _compile(job: Workload, count: int | None) -> hy.cfunc_dbl:
    inputs = {symbol: hy.expression(symbol.name) for symbol in job.inputs}
    # `from_sympy` refuses Piecewise, and rationals such as 1/3.
    outputs = translate(job.outputs, inputs, hy, **SPELLINGS)
    jacobian = hy.diff_tensors(outputs, [inputs[x] for x in job.wrt], diff_order=1).jacobian
    build = partial(hy.cfunc, [*outputs, *jacobian.flat], list(inputs.values()))
    if not count:
        return build(batch_size=1)  # which spares the SIMD code that one point would not use
    # Twice the host's width hides latency, and is often faster.
    tuned = [build(batch_size=k * hy.recommended_simd_size()) for k in (1, 2)]
    points = job.sample(min(count, 100_000))
    return min(tuned, key=lambda f: min(timeit.repeat(partial(f, points), number=1, repeat=5)))


def value_and_jacobian(job: Workload, count: int | None = None) -> Trial:
    return Trial(partial(_compile(job, count), job.sample(count)))


def laid_out(job: Workload, count: int, layout: str) -> Trial:
    f, points = _compile(job, count), job.sample(count, layout)
    return Trial(lambda: f(np.ascontiguousarray(points)))


def lists(job: Workload) -> Trial:
    return Trial(partial(_compile(job, None), job.sample(None).tolist()))


def into_buffers(job: Workload, count: int | None) -> Trial:
    f, points = _compile(job, count), job.sample(count)
    out = np.zeros_like(f(points))
    return Trial(partial(f, points, outputs=out), lambda _: out)
