"""The processes in which other people's code runs."""
