"""Every feature against every term of the metadata."""
