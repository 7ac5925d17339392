# The fighter's search for docs/comparison.md, on a sixth of its rows so that 14 generations take about 45 CPU-seconds.

max_weights: 10000

search:
  blueprint: {max_nodes: 28}
  space:
    widths: [40, 120]
    scales: [0.08, 2.0]
    densities: [0.15, 0.7]
    learning_rates: [0.004, 0.025]

training:
  sample_rows: 25000
  validation_rows: 6000
  epochs: 5
  racing_epochs: 1
  racing_share: 0.25
