"""What `slicerun test` runs on each rank."""
