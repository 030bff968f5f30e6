"""Starts the user's script in a worker process."""
