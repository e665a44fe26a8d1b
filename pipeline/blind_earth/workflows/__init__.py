"""The order of stages. Python calls these directly, and the Prefect flows wrap them."""
