"""Questions whose answer is where a place lies."""
