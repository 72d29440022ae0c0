"""The witness's own root finding and quadrature, which share no code or method with a kernel's."""
