"""Finds the files that a source names, and pairs speckle with targets."""
