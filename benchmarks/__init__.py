"""Benchmarks beside other tools. Run `python -m benchmarks --help` in the checkout."""
