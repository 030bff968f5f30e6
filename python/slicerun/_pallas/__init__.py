"""Runs Pallas kernels on the virtual TPU, by lowering them to ordinary operations in the job.

Only the virtual TPU's plugin turns this on. JAX's own interpreters will not do: one ignores
aliasing, writes to prefetched scalars and who sends to whom, and the other needs one process.
"""
