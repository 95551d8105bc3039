"""Running pipelines over splits, and searching among them."""
