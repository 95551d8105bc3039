"""MkDocs hooks: the README, the changelog and the reference of commands are pages too."""

import re
from pathlib import Path
from runpy import run_path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}


def on_files(files, config):
    for name, page in PAGES.items():
        text = (ROOT / name).read_text("utf-8").replace("](docs/", "](")
        text = text.replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, page, content=text))
    reference = run_path(str(ROOT / "docs/reference.py"))["reference"]
    files.append(File.generated(config, "commands.md", content=reference()))
    return files


def on_page_markdown(markdown, **_):
    """The site holds no source code, so a link into it becomes its path."""
    return re.sub(r"\[([^\]]+)\]\(\.\./([^)]+)\)", r"\1 (`\2`)", markdown)
