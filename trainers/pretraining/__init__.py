"""Training from random weights on open data. It is written in `keras.ops`, for TensorFlow or JAX."""
