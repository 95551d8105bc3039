"""Run the main job on simulated cohorts."""
