"""Build a database for profile from your own genomes."""
