"""What the optimized runtimes of the Loom and the Ring share: runs that execute in SIMD lanes."""
