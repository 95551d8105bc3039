"""Make data with known truth."""

KINDS = ("cohorts", "genotypes", "series", "reads")
