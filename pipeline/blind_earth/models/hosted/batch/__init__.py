"""Sending requests as batches: the same requests and readings as a tile's, by another way."""
