"""Work on many files: extraction, data sets of clips, zoom labels and timelines."""
