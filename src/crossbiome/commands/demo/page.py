"""The report of ``demo``, which is that of an evaluation."""

from crossbiome.reporting.evaluation.page import page as page
