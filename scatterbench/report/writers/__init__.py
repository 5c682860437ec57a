"""One writer of the table model for each text format."""
