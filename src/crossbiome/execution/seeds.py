"""Seeds that depend on what a piece of work is, not on when or where it runs."""

import hashlib


def derive_seed(seed: int, *identity: object) -> int:
    """A 31-bit seed for the work that ``identity`` names, such as ``'fold', 3``."""
    text = "\x1f".join(map(str, (seed, *identity)))
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4]) >> 1
