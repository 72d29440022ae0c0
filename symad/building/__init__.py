"""From a definition to its graph: put calls in place, choose the arithmetic, and differentiate."""
