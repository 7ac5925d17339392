# A variant for docs/comparison.md: every offspring is trained, as in the dissertation.

search: {brood: 1}
