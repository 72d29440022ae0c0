"""One peer in a process of its own, where it can be held to one core, and stopped if too slow."""

import contextlib
import importlib
import multiprocessing
import os
import pickle
import signal
import tempfile
import time
import timeit
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import sympy
from sympy.core.cache import clear_cache

from benchmarks.models.classic import rosenbrock
from benchmarks.peers import PEERS


class Failure(Exception):
    """A peer gave no result. The arguments are a few words for the table, and the detail."""


class Worker:
    """The parent's handle on the process."""

    def __init__(self, peer: str, one_core: bool) -> None:
        context = multiprocessing.get_context("spawn")
        self.folder = tempfile.TemporaryDirectory()  # CasADi's JIT writes files where it runs
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(peer, far_end, self.folder.name))
        # Inherited from birth, the affinity binds every thread pool that an import starts.
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {max(cores)} if one_core else cores)
        self.process.start()
        os.sched_setaffinity(0, cores)
        far_end.close()

    def ask(self, limit: float, method: str, *args: Any) -> Any:
        """Return the result of a method of `_Contender`, or raise Failure."""
        try:
            self.pipe.send((method, args))
            reply = self.pipe.recv() if self.pipe.poll(limit) else None
        except (EOFError, ConnectionError):
            self.stop()
            raise Failure("crashed", f"exit code {self.process.exitcode}") from None
        if reply is None:
            self.stop()
            raise Failure(f"> {limit:g} s", "")
        if isinstance(reply, Failure):
            raise reply
        return reply

    def stop(self) -> None:
        if self.process.is_alive():
            with contextlib.suppress(ProcessLookupError):  # it has no group in its first moments
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()
        self.process.join()
        self.folder.cleanup()


class _Contender:
    def __init__(self, peer: str) -> None:
        self.peer, self.module = peer, importlib.import_module(PEERS[peer])
        # "Ready" is timed in a warm process, with the peer's lazy imports behind it.
        self.module.value_and_jacobian(rosenbrock(2)).call()

    def prepare(self, job: str, pickled: bytes) -> tuple[float, np.ndarray]:
        """Return the seconds from SymPy to a first result, and that result."""
        with sympy.evaluate(False):  # the same trees, with nothing cached on them
            args = pickle.loads(pickled)
        self.trial, (topic, _, name) = None, job.rpartition(".")
        own = f"benchmarks.peers.{topic}.with_{self.peer.replace(' ', '_')}"
        make = getattr(importlib.import_module(own) if topic else self.module, name)
        clear_cache()
        getattr(self.module, "clear_caches", lambda: None)()
        start = time.perf_counter()
        self.trial = make(*args)
        result = self.trial.call()
        return time.perf_counter() - start, self.trial.answer(result)

    def warm(self, seconds: float, burst: float) -> np.ndarray:
        """Call for `seconds`, choose how many calls fill a `burst`, and return the hot answer."""
        end, self.calls = time.perf_counter() + seconds, 1
        # A compilation may end just past the deadline, and must not set the length of a burst.
        late = iter(range(6))
        while time.perf_counter() < end or next(late, None) is not None:
            self.calls = max(1, min(10 * self.calls, int(burst / (each := self.burst()))))
            if self.peer != "symad" and each > seconds:
                break
        return self.trial.answer(self.trial.call())

    def burst(self) -> float:
        """Return the seconds per call."""
        return timeit.timeit(self.trial.call, number=self.calls) / self.calls


def _serve(peer: str, pipe: Connection, folder: str) -> None:
    os.setpgrp()  # so that a compiler it has started is stopped with it
    os.chdir(folder)
    contender = None
    with contextlib.suppress(EOFError):
        while True:
            method, args = pipe.recv()
            try:
                contender = contender or _Contender(peer)
                reply = getattr(contender, method)(*args)
            except Exception as error:
                words = "not installed" if isinstance(error, ModuleNotFoundError) else "cannot"
                reply = Failure(
                    words, f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
                )
            pipe.send(reply)
