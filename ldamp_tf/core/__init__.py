"""Errors, limits, image layouts and start-up. Importing this loads no TensorFlow."""
