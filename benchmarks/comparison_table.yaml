# A table's search for docs/results/comparison.md, so small that it takes seconds.

max_weights: 5000

training:
  sample_rows: 6000
  validation_rows: 3000
  epochs: 4
  racing_epochs: 1
