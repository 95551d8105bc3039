"""Plots and HTML, drawn from a saved result folder and from nothing else."""
