"""Find biomarkers: test every feature in each cohort, and pool the cohorts' estimates."""
