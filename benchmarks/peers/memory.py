"""The memory limit, estimated: NumPy only reads the inputs and fills fresh outputs."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.harness.trial import Trial
from benchmarks.models.workload import Workload

CORES = len(os.sched_getaffinity(0))
POOL = ThreadPoolExecutor(CORES)


def value_and_jacobian(job: Workload, count: int = 1) -> Trial:
    # NumPy reads memory quickest for an integer maximum, and writes it quickest as bytes.
    inputs = np.array_split(job.sample(count).view(np.int64).ravel(), CORES)
    size = job.size * count
    share = -(-size // CORES)

    def touch(core: int, outputs: np.ndarray) -> None:
        inputs[core].max(initial=0)
        outputs[core * share : (core + 1) * share].view(np.uint8).fill(1)

    def call() -> None:
        outputs = np.empty(size)
        others = [POOL.submit(touch, core, outputs) for core in range(1, CORES)]
        touch(0, outputs)
        for other in others:
            other.result()

    return Trial(call)
