"""The sections and plots that show how well pipelines predict."""
