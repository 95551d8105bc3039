"""Sample sheets, manifests and other tables of text."""
