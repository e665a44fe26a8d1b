"""Deciding what to ask, and having Dask workers ask it."""
