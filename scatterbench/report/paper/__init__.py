"""Figures for a paper: which board and pictures `figure` draws, and the file that it writes."""
