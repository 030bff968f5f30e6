"""Points JAX and torch_xla at the compilation cache that src/agent/compile_cache.c has prepared."""
