"""Batch correction: the effect of each cohort on each feature, and its removal."""
