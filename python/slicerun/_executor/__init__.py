"""The virtual TPU's executor: XLA's CPU compiler and Gloo behind every core of one slice."""
