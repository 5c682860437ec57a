"""Checks of a method before any run, and of the installation."""
