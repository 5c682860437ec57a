"""Train, check, predict and score, and where each stage's work is cached."""
