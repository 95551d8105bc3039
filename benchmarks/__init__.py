"""Side-by-side timings and accuracy. ``python -m benchmarks`` writes docs/performance.md."""
