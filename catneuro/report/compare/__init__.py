"""The comparison of searches: its measures, tests, verdicts and page."""
