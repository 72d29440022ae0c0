"""Drop what no result needs, down to single values that a loop carries."""

import copy
from collections.abc import Sequence
from dataclasses import replace

from .instructions import operands
from .program import Program
from .statements import Block, Call, Loop, Statement, Subroutine, nested, written


def pruned(program: Program) -> Program:
    """Return the program with only its live statements. Registers keep their numbers."""
    live = _live(program)
    copies: dict[Subroutine, Subroutine] = {}

    def kept(block: Block) -> Block:
        return [s if isinstance(s, int) else trimmed(s) for s in block if _key(s) in live]

    def trimmed(statement: Call | Loop) -> Statement:
        if isinstance(statement, Call):
            return statement._replace(subroutine=copies[statement.subroutine])
        slots = [k for k, register in enumerate(statement.carried) if register in live]
        columns = {
            name: [getattr(statement, name)[k] for k in slots]
            for name in ("starts", "carried", "updates", "finals")
        }
        return replace(statement, test=kept(statement.test), body=kept(statement.body), **columns)  # type: ignore[arg-type]

    for subroutine in program.subroutines.values():
        copies[subroutine] = replace(subroutine, body=kept(subroutine.body))
    result = copy.copy(program)
    result.body = kept(program.body)
    result.subroutines = {key: copies[old] for key, old in program.subroutines.items()}
    return result


def _key(statement: Statement) -> int:
    """A loop is live if its index is. A call is known by its identity, which no register equals."""
    if isinstance(statement, int):
        return statement
    return statement.index if isinstance(statement, Loop) else -id(statement)


def _live(program: Program) -> set[int]:
    code = program.code
    pending = [register for store in program.stores for register in store.parts]
    pending += program.requirements + program.faults
    needs: dict[int, Sequence[int]] = {}

    for subroutine in program.subroutines.values():
        pending += subroutine.results
    for body in (program.body, *(subroutine.body for subroutine in program.subroutines.values())):
        for statement in nested(body):
            if isinstance(statement, Loop):
                loop, stop = statement, [] if statement.stop is None else [statement.stop]
                needs[loop.index] = [loop.count, *stop]
                for start, carried, update, final in zip(
                    loop.starts, loop.carried, loop.updates, loop.finals, strict=True
                ):
                    needs[final], needs[carried] = [carried], [start, update, loop.index]
            if written(code, statement) or (
                type(statement) is int and code[statement][0] == "result"
            ):
                pending.append(_key(statement))
            if isinstance(statement, Call):
                needs[_key(statement)] = statement.arguments
                needs.update(dict.fromkeys(statement.results, [_key(statement)]))
    live = set(pending)
    for key in pending:
        for register in needs[key] if key in needs else operands(code[key]):
            if register not in live:
                live.add(register)
                pending.append(register)
    return live
