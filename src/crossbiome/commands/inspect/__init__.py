"""Show what was read, and what would spoil an analysis."""
