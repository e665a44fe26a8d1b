"""Running a loaded network over many prompts. All of it needs torch."""
