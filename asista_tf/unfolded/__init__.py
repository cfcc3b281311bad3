"""The learned layers: LASSO solvers of a fixed depth, in Keras."""
