"""Turn sequencing reads into tables of known organisms, novel organisms and phages.

If a run is stopped, the same command resumes it. crossbiome index builds the databases.
"""
