import pytest


@pytest.fixture
def write(tmp_path):
    """``write("a.tsv", "x y", ...)`` saves lines; a space becomes a tab, and ~ a space."""

    def save(name, *lines):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = "".join(f"{line}\n" for line in lines)
        path.write_text(text.replace(" ", "\t").replace("~", " "), encoding="utf-8")
        return path

    return save
