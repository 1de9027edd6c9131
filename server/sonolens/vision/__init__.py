"""Arrays in, values out. Images are RGB uint8; pixel centres are at whole numbers."""
