"""From what the user wrote in SymPy to a definition, and from there to a graph."""
