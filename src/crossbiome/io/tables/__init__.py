"""From a feature table, in any layout, to a Dataset."""
