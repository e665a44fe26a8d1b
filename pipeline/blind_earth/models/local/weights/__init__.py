"""Weights that stay in their files, and multiplying by them. All of it needs torch."""
