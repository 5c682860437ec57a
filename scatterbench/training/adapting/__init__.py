"""Fits a network that was written for other frames to ours."""
