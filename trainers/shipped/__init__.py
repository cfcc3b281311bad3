"""The run that makes the shipped weights. It is written in `keras.ops`, for TensorFlow or JAX."""
