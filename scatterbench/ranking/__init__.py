"""From result files to rows, and from rows to ranks."""
