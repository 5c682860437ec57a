"""From result files to rankings, boards and the regression gate."""
