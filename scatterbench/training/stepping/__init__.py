"""What `Training.loop` does inside: its batches, its rehearsal, its steps and their record."""
