"""Glue between a script that uses Accelerate or Trainer, and torch_xla's SPMD.

To the script, the slice is one large device. Every host runs all of it, on the whole global batch,
and XLA keeps only its own devices' part of each array.
"""
