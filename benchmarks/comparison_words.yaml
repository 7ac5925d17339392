# The search on spoken words for docs/results/comparison.md, so small that it takes seconds.

max_weights: 5000

search: {population: 8}

training: {sample_rows: 1500, validation_rows: 1000, epochs: 2, racing: false}
