"""The backend of `slicerun rehearse`, which partitions every program and runs only small parts.

`partitioner` makes the module that src/rehearse analyses. For the values, `dependence` finds the
outputs that small true inputs decide, `excerpt` computes those on one device, and `guesses` chooses
stand-ins for the rest.
"""
