"""The models that the suites time, as plain SymPy."""
