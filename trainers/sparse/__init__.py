"""Tasks and stages for the sparse solvers."""
