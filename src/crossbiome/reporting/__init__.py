"""Blocks, style, common plots and HTML, drawn from a saved result. It knows no command."""
