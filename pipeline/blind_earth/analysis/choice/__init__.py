"""Scoring and comparing maps with more than two labels."""
