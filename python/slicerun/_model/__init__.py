"""Tells `slicerun estimate-memory` what the installed Transformers makes of a config."""
