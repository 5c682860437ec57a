"""What is measured and how: metrics, statistics, timing and the result format."""
