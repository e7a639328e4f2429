"""Ranking a gallery for each query, in blocks. Never imports torch."""
