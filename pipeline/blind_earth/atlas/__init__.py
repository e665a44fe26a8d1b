"""The output folder: ledger, maps and their formats."""
