"""Training from random weights on open data, in `keras.ops`: for any back end."""
