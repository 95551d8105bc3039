"""Admixture proportions: choosing variants, fitting, choosing K, naming and projecting."""
