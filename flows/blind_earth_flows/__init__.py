"""The ways into Blind Earth: Prefect flows and the command line."""
