"""Made-up screens and photos of them, with exact labels. OpenCV only: no torch."""
