"""Plain statistical functions on arrays and frames."""
