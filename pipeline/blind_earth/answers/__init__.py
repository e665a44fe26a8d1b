"""What models answer, and a module for each kind of answer."""
