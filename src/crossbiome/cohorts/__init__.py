"""What every analysis by cohort shares: the design, depth, estimates, pooling and tidy rows."""
