"""The genome-wide scan of every variant against every feature."""
