"""Turn IR into machine code for a CPU, and own the memory that the code lives in."""

import atexit
import os
import threading
import weakref
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from .ir import Module

# LLVM is busy while this is held. A fork then would deadlock the child, and an exit would run
# LLVM's destructors under a daemon thread, so both wait for it.
LOCK = threading.RLock()
atexit.register(LOCK.acquire)
os.register_at_fork(
    before=LOCK.acquire,
    after_in_parent=LOCK.release,
    after_in_child=LOCK._at_fork_reinit,  # type: ignore[attr-defined]
)

# Engines whose code is no longer reachable. The garbage collector can run in the middle of a call
# into LLVM, or in a thread that must not wait for one, so it only lists them here.
_retired: list[Any] = []


def _llvm() -> Any:
    """Loading LLVM is a third of importing symad, and closed forms do not need it."""
    return import_module("llvmlite.binding")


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
    with LOCK:
        llvm = _llvm()
        features = llvm.get_host_cpu_features()
        triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    width = 8 if features.get("avx512f") else 4 if features.get("avx") else 2
    has_fma = bool(features.get("fma")) or not triple.startswith("x86")
    return Target(triple, cpu, features.flatten(), width, has_fma)


def _new_machine(target: Target, level: int) -> Any:
    llvm = _llvm()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # The small code model reads constants relative to the instruction, with no register spent.
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=level, reloc="pic", codemodel="small", jit=True
    )


_compiler = cache(_new_machine)


def _emit(module: Module, target: Target, level: int, *, as_text: bool) -> bytes | str:
    # A context of its own, since LLVM keeps every constant for as long as the context lives.
    with (
        LOCK,
        _llvm().create_context() as context,
        _llvm().parse_assembly(str(module), context) as parsed,
    ):
        parsed.triple = target.triple
        parsed.verify()
        machine = _compiler(target, level)
        return machine.emit_assembly(parsed) if as_text else machine.emit_object(parsed)


def assembly(module: Module, target: Target) -> str:
    return str(_emit(module, target, 2, as_text=True))


class Code:
    """The machine code of a module. It is freed with this object."""

    def __init__(self, module: Module, target: Target, level: int = 2) -> None:
        with LOCK:
            llvm = _llvm()
            _free_retired()
            binary = _emit(module, target, level, as_text=False)
            for name, address in module.externals.items():
                llvm.add_symbol(name, address)
            # An engine that only loads an object file holds far less than one that compiled it.
            # llvmlite's memory manager keeps code and constants within reach of each other.
            empty = llvm.parse_assembly("")
            engine = llvm.create_mcjit_compiler(empty, _new_machine(target, 0), use_lmm=True)
            engine.add_object_file(llvm.ObjectFileRef.from_data(binary))
            engine.finalize_object()
            self.addresses = {name: engine.get_function_address(name) for name in module.functions}
        # A daemon thread may still be running this code at exit.
        weakref.finalize(self, _retired.append, engine).atexit = False


def _free_retired() -> None:
    while _retired:
        _retired.pop().close()
