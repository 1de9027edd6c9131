"""The papers' evaluations and ours. Each returns its figures as plain values."""
