"""What a paper needs: its tables, its methods, its references and its experiments."""
