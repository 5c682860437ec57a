"""From a request to result files: plan, train, predict, score, time."""
