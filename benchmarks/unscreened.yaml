# A variant for docs/results/comparison.md: every offspring is trained, as in the dissertation.

search: {brood: 1}
