"""Compare alpha and beta diversity, in each cohort and pooled over cohorts."""
