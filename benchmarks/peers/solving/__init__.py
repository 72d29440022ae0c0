"""The jobs of the `solving` suite, in one module for each contender."""
