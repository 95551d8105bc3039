"""Datasets, studies, metadata columns, taxonomy and units."""
