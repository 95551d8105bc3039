"""Alpha and beta diversity, by cohort and pooled."""
