"""Diversity, biomarker and correlation analyses of a study, by cohort and pooled."""
