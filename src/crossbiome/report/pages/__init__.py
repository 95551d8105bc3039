"""One module a command, each with ``page(result) -> Page``."""
