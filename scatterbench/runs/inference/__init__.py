"""Running a trained method: the one path that is both scored and timed."""
