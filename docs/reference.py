"""The manual's reference of commands, generated from their declarations."""

import re
from dataclasses import MISSING
from importlib import import_module

import crossbiome
from crossbiome.commands import command_package, declaration, kinds_of
from crossbiome.options.declaring import Range, options_of, panels

INTRODUCTION = """# Commands and options

Each command is also a [Python function](api.md), where `--min-prevalence` is `min_prevalence`.
"""


def reference():
    names = [name for own in crossbiome.COMMANDS for name in kinds_of(own) or [own]]
    return "\n".join([INTRODUCTION, *map(_section, names)])


def _section(name):
    package, group = command_package(name), declaration(name)
    function = getattr(import_module(f"{package.__name__}.run"), name.split()[-1])
    inputs = {option.flag: option for option in options_of(group) if option.positional}
    parts = [f"## {name}\n", f"`crossbiome {' '.join([name, *inputs])}`\n", f"{package.__doc__}\n"]
    parts += [_table(inputs)] if inputs else []
    for title, flags in panels(group).items():
        rows = _table({flag: option for flag, (_, option) in flags.items()})
        folded = f"<details markdown><summary>{title}</summary>\n\n{rows}\n</details>\n"
        parts.append(rows if title == "Options" else folded)
    _, *sections = re.split(r"\n\n(\w+)\n-+\n", function.__doc__)
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{text}\n```\n")
        elif title != "Parameters":
            parts.append(f"**{title}:** " + re.sub(r"\A(.*)\n    ", r"`\1`. ", text) + "\n")
    return "\n".join(parts)


def _table(options):
    rows = ["| option | takes | default | meaning |", "|---|---|---|---|"]
    for flag, option in options.items():
        takes = ", ".join(f"`{choice}`" for choice in option.choices) or option.mark(Range) or ""
        unset = option.default is False or option.default in (MISSING, None, (), "")
        default = "" if unset else f"`{option.default}`"
        meaning = re.sub(r"([|*<])", r"\\\1", option.help)
        rows.append(f"| `{flag}` | {takes} | {default} | {meaning} |")
    return "\n".join(rows) + "\n"
