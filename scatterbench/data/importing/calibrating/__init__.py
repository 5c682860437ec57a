"""Turns a PSF or a transmission matrix into a calibration, by a fit to the training pairs."""
