"""What the methods that read a whole frame at once have in common."""
