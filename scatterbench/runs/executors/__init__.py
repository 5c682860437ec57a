"""Where requests run, what they show meanwhile, and how they stop."""
