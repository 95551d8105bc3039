"""The options of a fit, checked."""

import re
from dataclasses import dataclass

from crossbiome.data.ranges import check_range
from crossbiome.errors import InputError
from crossbiome.options.declaring import split_list

MOST_K = 40
_MOST_K_UNASKED = 12
_RANGE = re.compile(r"(\d{1,9})(?:\s*(?:[-–:]|\.\.)\s*(\d{1,9}))?")
_LIMITS = {
    "maf": (0, 0.5), "max_missing": (0, 1), "min_quality": (0, 1), "r2": (0.01, 1),
    "window": (1, 5000), "max_variants": (100, 10**7), "components": (1, 100), "starts": (1, 100),
}  # fmt: skip
UNFILTERED = {
    "maf": 0, "max_missing": 1, "min_quality": 0, "r2": 1, "max_variants": 10**7,
    "relatives": "keep",
}  # fmt: skip


@dataclass(frozen=True)
class Settings:
    """See `crossbiome.commands.ancestry.ancestry`."""

    maf: float = 0.01
    max_missing: float = 0.1
    min_quality: float = 0.8
    r2: float = 0.2
    window: int = 50
    max_variants: int = 50_000
    components: int = 10
    starts: int = 1
    relatives: str = "project"

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            check_range(name, getattr(self, name), low, high)
        if self.relatives not in ("project", "keep"):
            raise InputError(f"--relatives must be project or keep, not {self.relatives!r}.")


def candidate_ks(k: object) -> list[int]:
    """From ``5``, ``'2-8'``, ``'3,5'``, a list or a range, or from None."""
    found: set[int] = set()
    for part in split_list(list(k) if isinstance(k, range) else k):
        match = _RANGE.fullmatch(part)
        low, high = sorted((int(match[1]), int(match[2] or match[1]))) if match else (0, 0)
        if not 1 <= low <= high <= MOST_K:
            raise InputError(
                f"--k takes numbers from 1 to {MOST_K}, such as 5, 3,5,7 or 2-8, not {part!r}."
            )
        found.update(range(low, high + 1))
    return sorted(found) or list(range(1, _MOST_K_UNASKED + 1))
