"""Glue between a script that uses Accelerate or Trainer, and PyTorch's FSDP2 under TorchTPU.

The script sees one rank for each device, as with DDP, and may do what it would there: any rank can
read or save the whole of a weight by itself, which `meetings` makes possible.
"""
