"""For each network: how its batches are drawn, and its loss."""
