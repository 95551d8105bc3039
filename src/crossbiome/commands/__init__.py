"""One Python function a command: load, compute, save."""
