"""Running a trained method: the one path that is checked, scored and timed."""
