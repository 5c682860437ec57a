"""What the loop does between steps: validating, averaging the weights and keeping the best."""
