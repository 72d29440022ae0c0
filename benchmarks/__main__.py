"""Time symad beside its peers, compare their answers, and print Markdown tables."""

import argparse
import importlib
import os
import pkgutil
import platform
import sys
from importlib import metadata

from llvmlite import binding

from benchmarks import suites
from benchmarks.harness.bench import Bench
from benchmarks.peers import PEERS

PACKAGES = ("sympy", "numpy", "llvmlite", "symengine", "heyoka", "casadi", "jax")


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", default=["core"], metavar="suite", help=f"{', '.join(names)} or all")
    add("--only", nargs="+", default=[], metavar="NAME", help="rows whose name holds one of these")
    add("--peers", nargs="*", default=list(PEERS), choices=PEERS, help="none: symad alone")
    add("--quick", action="store_true", help="fewer rounds, and none of the largest sizes")
    add("--chart", metavar="PATH", help="draw the core or the odes suite as an SVG")
    options = parser.parse_args()
    chosen = names if options.suites == ["all"] else options.suites
    if unknown := set(chosen) - set(names):
        parser.error(f"no suite {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    if options.chart and len({"core", "odes"}.intersection(chosen)) != 1:
        parser.error("--chart draws the core or the odes suite; choose one of them")
    if not hasattr(os, "sched_setaffinity"):
        parser.error("the benchmarks need Linux, to hold peers to one core")

    print(machine(), end="\n\n")
    bench = Bench(options.only, options.peers, options.quick, options.chart)
    for name in chosen:
        print(f"## {name}\n", flush=True)
        try:
            importlib.import_module(f"{suites.__name__}.{name}").run(bench)
        finally:
            bench.stop_workers()
    if bench.faults:
        print(f"**{bench.faults} FAULTS: answers that differ, or jobs that symad failed.**")
    return 1 if bench.faults else 0


def machine() -> str:
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    return (
        f"{platform.machine()} ({binding.get_host_cpu_name()}), {len(os.sched_getaffinity(0))} "
        f"cores; Python {platform.python_version()}, {versions}."
    )


if __name__ == "__main__":
    sys.exit(main())
