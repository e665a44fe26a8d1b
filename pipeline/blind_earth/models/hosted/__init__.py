"""Models behind an API, asked through the openai SDK."""
