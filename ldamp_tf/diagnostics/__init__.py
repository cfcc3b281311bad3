"""Whether to believe a picture."""
