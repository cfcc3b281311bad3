"""Training from random weights on open data, in `keras.ops`: for TensorFlow or JAX."""
