"""Test every genetic variant against every feature.

After a kill, the same command resumes.
"""
