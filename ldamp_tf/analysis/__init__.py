"""Scores and figures, where the truth is known."""
