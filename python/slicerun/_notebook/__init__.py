"""Sends a function from a notebook to `slicerun launch`, and brings back what it returns."""
