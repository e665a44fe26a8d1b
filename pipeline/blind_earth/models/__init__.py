"""The models that workers ask."""
