# The fighter's search for docs/results/comparison.md, on so few rows that it takes seconds.

max_weights: 10000

search:
  population: 12
  blueprint: {max_nodes: 28}
  space:
    widths: [40, 120]
    scales: [0.08, 2.0]
    densities: [0.15, 0.7]
    learning_rates: [0.004, 0.025]

training:
  sample_rows: 8000
  validation_rows: 3000
  epochs: 4
  racing_epochs: 1
  racing_share: 0.25
