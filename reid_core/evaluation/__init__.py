"""Scores from rankings."""
