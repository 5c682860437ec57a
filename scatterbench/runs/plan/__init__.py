"""From selectors and suites' names to requests."""
