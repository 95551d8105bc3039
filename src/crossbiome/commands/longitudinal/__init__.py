"""Find the features that drive a time series, at a stated false discovery rate."""
