"""Solvers, spectra and probes, which know nothing of images."""
