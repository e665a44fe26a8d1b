"""Writing the analysis into an atlas. No other part of the analysis writes a file."""
