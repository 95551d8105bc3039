"""The report of ``evaluate``."""

from crossbiome.reporting.evaluation.page import page as page
