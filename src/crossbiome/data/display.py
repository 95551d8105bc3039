"""How results and datasets show themselves in a notebook."""

from collections.abc import Iterable
from html import escape

import pandas as pd

_MOST_WARNINGS = 5


def notebook_html(headline: str, warnings: Iterable[str], preview: pd.DataFrame) -> str:
    """The classes keep Jupyter's MathJax from typesetting a ``$`` in a name."""
    shown = [f"Warning: {text}" for text in warnings]
    if len(shown) > _MOST_WARNINGS:
        shown[_MOST_WARNINGS:] = [f"And {len(shown) - _MOST_WARNINGS} more."]
    items = "".join(f"<li>{escape(text)}</li>" for text in shown)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(headline)}</p><ul>{items}</ul>'
        f"{preview.to_html(escape=True, border=0)}</div>"
    )
