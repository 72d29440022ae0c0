"""The command line: options in, exit status out."""

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import metadata

from symad.command.report import report
from symad.command.request import read_request
from symad.errors import CheckError, SymadError

_STYLES = {
    "latex": "write the closed form as LaTeX",
    "llvm": "print the kernel's LLVM IR in place of the closed form",
    "asm": "print its assembly",
    "c": "print it as C99",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command. The status is 1 if the check fails, 2 for bad input, 3 for other faults."""
    options = _options(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Greek names on an ASCII terminal
    at, wrt = (words and " ".join(words).strip() for words in (options.at, options.wrt))
    try:
        request = read_request(options.formula.strip(), at, wrt)
        for line in report(request, options.hessian, options.style):
            print(line, flush=True)
    except SymadError as error:
        print(f"symad: {error}", file=sys.stderr)
        return 1 if isinstance(error, CheckError) else 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would fail again on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:  # SymPy can fail in any way on an extreme formula
        print(f"symad: cannot finish: {type(error).__name__}: {str(error)[:200]}", file=sys.stderr)
        return 3
    return 0


def _options(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="symad",
        usage="%(prog)s FORMULA [--at NAME=VALUE ...] [--wrt NAME ...] [options]",
        description="Print a formula's gradient in closed form, then its value, checked.",
        epilog='example: symad "sin(x)*y" --at x=1 y=2',
    )
    add = parser.add_argument
    add("formula", metavar="FORMULA", nargs="?", help="such as 'x^2 + 2 sin(y)'; never executed")
    add("--at", nargs="+", action="extend", metavar="NAME=VALUE", help="evaluate and check here")
    add("--wrt", nargs="+", action="extend", metavar="NAME", help="differentiate by these only")
    add("--hessian", action="store_true", help="give the Hessian in place of the gradient")
    styles = parser.add_mutually_exclusive_group()
    for style, text in _STYLES.items():
        styles.add_argument(
            f"--{style}", dest="style", action="store_const", const=style, help=text
        )
    add("--version", action="store_true", help="show the installed version and exit")
    parser.set_defaults(style="text")
    options, extra = parser.parse_known_args([_shielded(word) for word in argv])
    if options.version:
        print("symad", metadata.version("symad"))
        parser.exit()
    if extra:
        parser.error(f"unexpected {extra[0].strip()!r}. Put a formula with spaces in quotes")
    if options.formula is None:
        parser.error('give a formula first, as in: symad "sin(x)*y" --at x=1 y=2')
    return options


def _shielded(word: str) -> str:
    """Put a space before `-x^2`, so that argparse does not take it for an option."""
    is_option = re.fullmatch(r"-h|--c?|--[a-z]{2}[-a-z]*(=.*)?", word, re.DOTALL)
    return f" {word}" if word.startswith("-") and not is_option else word
