"""Deciding what to ask and what it may cost, and keeping the answers."""
