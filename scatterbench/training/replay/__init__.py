"""Resuming a training, and checking a finished one, by replaying a few of its steps."""
