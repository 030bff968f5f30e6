"""The virtual TPU's executor: XLA's CPU compiler and runtime behind every core of one slice."""
