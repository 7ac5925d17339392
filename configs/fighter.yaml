# The flagship job, which `make search` runs. docs/configuration.md lists every setting and its default.

# game: ../FightingICE7.1   # your game folder; without one, the built-in fighter is learned
# character: ZEN

budget_s: 570
max_weights: 10000
