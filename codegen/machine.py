"""Turn IR into machine code for a CPU, and own the memory that the code lives in."""

import atexit
import os
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from .ir import Module
from .progress import wait_for

T = TypeVar("T")

# `LOCK` makes compiling and recording what was compiled one step. `_IN_LLVM` is held while LLVM is
# busy. A fork then would deadlock the child, and an exit would run LLVM's destructors under a
# daemon thread, so both wait. Their handlers run last to first, which takes `LOCK` first.
LOCK, _IN_LLVM = threading.RLock(), threading.RLock()
for _lock in (_IN_LLVM, LOCK):
    atexit.register(_lock.acquire)
    os.register_at_fork(
        before=_lock.acquire,
        after_in_parent=_lock.release,
        after_in_child=_lock._at_fork_reinit,  # type: ignore[attr-defined]
    )

# Engines whose code is no longer reachable. The garbage collector can run in the middle of a call
# into LLVM, or in a thread that must not wait for one, so it only lists them here.
_retired: list[Any] = []


def _with_llvm(work: Callable[[Any], T]) -> T:
    """Return `work(llvmlite.binding)`, which runs in a thread of its own.

    Ctrl-C reaches only the main thread. So it ends the wait at once, and never comes between two
    steps of llvmlite's clean-up, where it would leave a dangling pointer.
    """
    outcome: list[Any] = []
    running = threading.Lock()

    def run() -> None:
        nonlocal work
        try:
            with _IN_LLVM:
                # Loading LLVM is a third of importing symad, and closed forms do not need it.
                outcome.append(work(import_module("llvmlite.binding")))
        except BaseException as error:
            outcome.append(error)
        finally:
            del work  # It holds the module, and this thread may outlive the call by a moment.
            running.release()

    running.acquire()
    threading.Thread(target=run, name="symad compiler", daemon=True).start()
    wait_for(running, "compiling")
    if isinstance(outcome[0], BaseException):
        raise outcome.pop()
    return outcome[0]


@dataclass(frozen=True)
class Target:
    """A CPU to generate code for, and the number of doubles in one of its vectors."""

    triple: str
    cpu: str
    features: str
    width: int
    has_fma: bool

    def module(self) -> Module:
        enabled = frozenset(name[1:] for name in self.features.split(",") if name[:1] == "+")
        return Module(self.has_fma, enabled)


@cache
def host() -> Target:
    def describe(llvm: Any) -> Target:
        features, triple = llvm.get_host_cpu_features(), llvm.get_process_triple()
        width = 8 if features.get("avx512f") else 4 if features.get("avx") else 2
        has_fma = bool(features.get("fma")) or not triple.startswith("x86")
        return Target(triple, llvm.get_host_cpu_name(), features.flatten(), width, has_fma)

    return _with_llvm(describe)


def _new_machine(llvm: Any, target: Target, level: int) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # The small code model reads constants relative to the instruction, with no register spent.
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=level, reloc="pic", codemodel="small", jit=True
    )


_compiler = cache(_new_machine)


def _emit(llvm: Any, text: str, target: Target, level: int, *, as_text: bool) -> Any:
    # A context of its own, since LLVM keeps every constant for as long as the context lives.
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as parsed:
        parsed.triple = target.triple
        parsed.verify()
        machine = _compiler(llvm, target, level)
        return machine.emit_assembly(parsed) if as_text else machine.emit_object(parsed)


def assembly(module: Module, target: Target) -> str:
    return _with_llvm(lambda llvm: _emit(llvm, str(module), target, 2, as_text=True))


class Code:
    """The machine code of a module. It is freed with this object."""

    addresses: dict[str, int]

    def __init__(self, module: Module, target: Target, level: int = 2) -> None:
        _with_llvm(lambda llvm: self._load(llvm, module, target, level))

    def _load(self, llvm: Any, module: Module, target: Target, level: int) -> None:
        while _retired:
            _retired.pop().close()
        binary = _emit(llvm, str(module), target, level, as_text=False)
        for name, address in module.externals.items():
            llvm.add_symbol(name, address)
        # An engine that only loads an object file holds far less than one that compiled it.
        # llvmlite's memory manager keeps code and constants within reach of each other.
        empty = llvm.parse_assembly("")
        engine = llvm.create_mcjit_compiler(empty, _new_machine(llvm, target, 0), use_lmm=True)
        engine.add_object_file(llvm.ObjectFileRef.from_data(binary))
        engine.finalize_object()
        self.addresses = {name: engine.get_function_address(name) for name in module.functions}
        # A daemon thread may still be running this code at exit.
        weakref.finalize(self, _retired.append, engine).atexit = False
