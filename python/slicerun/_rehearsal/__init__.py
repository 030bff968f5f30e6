"""What a script meets in a rehearsal. Local files are looked after in C: see src/rehearse/guard."""
