"""The jobs of the `arrays` suite, in one module for each contender."""
