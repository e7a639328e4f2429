"""Turning what a user has into the prepared dataset."""
