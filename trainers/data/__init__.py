"""Training images: read, drawn and cut into patches."""
