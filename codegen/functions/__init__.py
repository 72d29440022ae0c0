"""The mathematical functions that a program may call, by name."""
