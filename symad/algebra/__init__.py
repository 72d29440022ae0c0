"""The expression graph, and the table that defines each operation on it."""
