"""Losses and stages for the image models."""
