"""Speed and memory, through every interface. It needs no data folder."""
