"""The analysis of maps with two labels."""
