"""Forward and reverse mode over the graph, both from one table of partials."""
