# The whole job in miniature, to see that it works. It has no budget, so one seed always gives one result.

max_weights: 6000

learn:
  rows: 300000
  table_rows: 120000
  episodes: 32
  teacher: [96, 64]
  learning_rate: 0.004
  value: [64, 32]

search:
  generations: 4
  population: 24

training:
  sample_rows: 50000
  validation_rows: 6000
  epochs: 4
  racing_epochs: 1

finalists:
  count: 2
  epochs: 10
  tuning_rows: 150000
  rounds: 200
