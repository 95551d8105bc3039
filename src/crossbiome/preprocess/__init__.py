"""Filters, batch correction, feature selectors and normalisers."""
