"""Threads, compiled kernels, progress and seeds."""
