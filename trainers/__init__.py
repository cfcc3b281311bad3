"""Training: one GradientTape loop, and the schemes that run on it."""

import ldamp_tf  # noqa: F401  (It has to be the one that imports TensorFlow.)
