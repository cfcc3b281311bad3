"""From a problem to a picture."""
