"""Recipes, the steps that they name, and fitted pipelines and ensembles."""
