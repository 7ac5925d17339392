# The flagship job, which `make search` runs. docs/configuration.md lists every setting and its default.

# game: ../FightingICE7.1   # your game folder; without one, the built-in fighter is learned
# character: ZEN

budget_s: 570
max_weights: 10000

search:
  blueprint: {max_nodes: 28}
  space:
    widths: [40, 120]       # wide enough that candidates shrink to fill max_weights
    scales: [0.08, 2.0]
    densities: [0.18, 0.5]  # pruned from wider layers, which fit far better in the same weights
    learning_rates: [0.004, 0.025]

training:
  sample_rows: 150000
  validation_rows: 20000
  epochs: 3
  racing_epochs: 1
  racing_share: 0.2
