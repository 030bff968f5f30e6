"""`launch --shard`: spreads the state of a script that uses Accelerate or Trainer over the slice.

`spmd` does so under torch_xla, and `fsdp` under TorchTPU. Both leave the same whole checkpoints.
"""
