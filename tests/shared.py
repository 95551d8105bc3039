"""Real cohorts and format files. They belong to others, so they live beside the checkout."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("CROSSBIOME_SHARED", Path(__file__).parents[2] / "shared"))


def shared_path(name):
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"needs {name} from the shared data folder (see docs/development.md)")
    return path
