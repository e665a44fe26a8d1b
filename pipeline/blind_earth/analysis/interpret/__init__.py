"""What recorded routing and hidden states say about place."""
