"""Remove the effect of --cohort from a table.

--outcome is only reported on, and never used for correcting. To measure prediction, correct
inside evaluate instead, where held-out samples stay unseen.
"""
