"""The method contract, the one training loop, and acceleration."""
