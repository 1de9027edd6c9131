"""Data sets, synthesis, networks, training and evaluation. Needs the `train` extra."""
