"""The parts of slicerun that must run inside Python."""
