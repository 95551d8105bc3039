"""Links between two tables on the same samples, by cohort and pooled."""
