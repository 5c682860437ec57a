"""What is done with a result's weights: load, export, reconstruct, verify and time."""
