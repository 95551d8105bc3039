"""Find the best pipeline of a grid, with a score corrected for the search."""
