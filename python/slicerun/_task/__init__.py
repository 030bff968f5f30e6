"""Starts the user's script in a task."""
