"""What a clinician or a reviewer asks of an evaluation, beyond its metrics."""
