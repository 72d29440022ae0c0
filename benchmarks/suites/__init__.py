"""Each module here is a suite: its `run(bench)` prints tables. Adding a module adds the suite."""
