# The experiment of Waris (2020), chapter 9. It is for study: `fighter` gives a far stronger player.
# docs/architecture.md says where this still departs from the text.

validation_share: 0.25   # with the test split, the 30% that he holds out

learn:
  observation: thesis    # Table 9-2: 72 inputs in eight units
  rows: 1000000
  table_rows: 1000000
  selection: epsilon-greedy
  exploration: 0.05
  tried_actions: 10
  rollout_frames: 100
  rollout_actions: 3
  value: []

search:                  # Table 9-3
  population: 36
  topology: hexagonal
  distribution: stag-hunt
  brood: 1               # every offspring is trained, as its source bred it
  patience: 10
  keep_best: 20
  ranking: loss-first
  start: minimal
  keep_module_probability: 0
  blueprint: {max_nodes: 20}
  modules:
    - {max_nodes: 3, operations: [mutate_parameter]}
    - {max_nodes: 4}
    - {max_nodes: 4}
  space:
    widths: [5, 19]
    activations: [none, elu, relu, leaky_relu, sigmoid, tanh]
    gate_probability: 0
    scales: [1, 1]
    joins: [concatenate]
    concatenate_up_to: 200
    learning_rates: [0.001, 0.1]

training:
  sample_rows: 91000     # 70% of his sample of 130,000
  validation_rows: 39000
  epochs: 20
  schedule: constant
  early_stopping: true
  racing: false
  inheritance: false

finalists:
  count: 2
  tuning_rows: 0
  sharpening: 1
