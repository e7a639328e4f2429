"""Typed settings, one module for each section of params.yaml. Never imports torch."""
