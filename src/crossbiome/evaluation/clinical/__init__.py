"""The analyses that an evaluation runs only when it is asked to."""
