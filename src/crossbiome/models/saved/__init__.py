"""A trained model: its file, its card, and how it meets new samples."""
