"""Ranking a gallery for each query, in blocks. Imports torch only to run on CUDA."""
