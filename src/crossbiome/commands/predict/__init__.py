"""Score new samples with a saved model."""
