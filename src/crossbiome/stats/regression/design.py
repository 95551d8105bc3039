"""Design matrices, from metadata columns or from a formula."""

from __future__ import annotations

import ast
import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossbiome.data.columns import fold, record_as_labels, tally
from crossbiome.errors import InputError, counted, listing
from crossbiome.stats.regression.linear import orthonormal

INTERCEPT = "Intercept"
_AS_LABELS = re.compile(r"C\(\s*`?([^`,)]+)")
_QUOTED = re.compile("`([^`]*)`")


@dataclass(frozen=True, eq=False)
class Design:
    """An intercept, then treatment-coded terms.

    Attributes
    ----------
    matrix
        Samples x columns.
    columns
        Their names: ``Intercept``, ``age``, ``sex[male]``, ``age:sex[male]``.
    terms
        The term that each column belongs to: ``Intercept``, ``age``, ``sex``, ``age:sex``.
    references
        For each label variable, the level that the others are compared with.
    dropped
        Terms that are constant in these samples, and so have no column.
    """

    matrix: np.ndarray
    columns: list[str]
    terms: list[str]
    references: dict[str, str]
    dropped: list[str]

    def positions(self, term: str) -> list[int]:
        """The columns of one term."""
        return [position for position, name in enumerate(self.terms) if name == term]


def build_design(
    frame: pd.DataFrame,
    formula: str | None = None,
    *,
    references: Mapping[str, str] | None = None,
    allow_collinear: bool = False,
) -> Design:
    """The design of a formula, or of every column of ``frame`` in order.

    Parameters
    ----------
    frame
        Numeric and label columns without missing values. For a subset, pass its rows: absent
        levels and constant terms are dropped.
    formula
        Such as ``age + sex * diet``. A name with spaces goes in backticks.
    references
        The reference level of a variable. The default is the first in alphabetical order, which
        also stands in where these samples lack the level (see `parse_references`).
    allow_collinear
        Keep terms that repeat one another, instead of raising `InputError`.
    """
    coded = {name: _coded(values, (references or {}).get(name)) for name, values in frame.items()}
    widths = {
        name: len(values.categories) - 1 if isinstance(values, pd.Categorical) else 1
        for name, values in coded.items()
    }
    if formula is None:
        if not allow_collinear:  # a number may be constant, and so take no column
            _require_samples({n: width for n, width in widths.items() if width > 1}, len(frame))
        blocks = {name: _block(name, values) for name, values in coded.items()}
    else:
        _require_formula_fits(formula, frame, widths)
        blocks = _formula_blocks(formula, pd.DataFrame(coded, index=frame.index))
    kept = [(INTERCEPT, INTERCEPT, np.ones(len(frame)))]
    for term, block in blocks.items():
        kept += [(term, name, values) for name, values in block.items() if np.ptp(values) > 0]
    terms, columns, vectors = map(list, zip(*kept, strict=True))
    references = {n: v.categories[0] for n, v in coded.items() if isinstance(v, pd.Categorical)}
    constant = [term for term in blocks if term not in terms]
    design = Design(np.column_stack(vectors), columns, terms, references, constant)
    if not allow_collinear:
        _require_separable(design, frame)
    return design


def formula_variables(formula: str) -> list[str]:
    """The metadata columns that a formula uses."""
    from formulaic import Formula

    try:
        # Its `required_variables` misses age in scale(age), and columns named center or a.b.
        factors = [factor for term in Formula(_right_side(formula)) for factor in term.factors]
        names = {factor.expr for factor in factors if factor.eval_method.value == "lookup"}
        computed = (factor.expr for factor in factors if factor.eval_method.value == "python")
        return sorted(names.union(*map(_names_in, computed)))
    except Exception as error:
        raise _unusable(formula, error) from error


def _names_in(expression: str) -> set[str]:
    """The variables of a Python expression, in which backticks quote a name."""
    nodes = list(ast.walk(ast.parse(_QUOTED.sub("0", expression))))
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}
    return names - {"np", "contr"} | set(_QUOTED.findall(expression))


def parse_references(pairs: list[str], frame: pd.DataFrame) -> dict[str, str]:
    """``['sex=female']`` as a mapping, checked against all samples and spelt as they spell it."""
    names = {fold(name): name for name in frame}
    references = {}
    for pair in pairs:
        variable, sign, level = pair.partition("=")
        if not sign or fold(variable) not in names:
            raise InputError(
                f"--reference {pair!r}: write VARIABLE=LEVEL, for one of {listing(frame.columns)}."
            )
        values = frame[names[fold(variable)]]
        matches = [str(found) for found in values.unique() if fold(found) == fold(level)]
        if not matches:
            raise InputError(f"--reference {pair!r}: the levels are {tally(values)}.")
        references[str(values.name)] = matches[0]
        record_as_labels(values)
    return references


def _coded(values: pd.Series, reference: str | None) -> np.ndarray | pd.Categorical:
    """Floats, or categories with the reference first. Numbers with a reference are categories."""
    if missing := pd.isna(values.array).sum():
        raise InputError(f"{values.name!r} is missing for {counted(missing, 'sample')}.")
    if reference is None and pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(dtype=float)
    codes, found = pd.factorize(values.astype(str).to_numpy())
    first = None if reference is None else fold(reference)
    levels = sorted(found, key=lambda level: (fold(level) != first, fold(level), level))
    places = {level: place for place, level in enumerate(levels)}
    codes = np.array([places[level] for level in found], dtype=int)[codes]
    return pd.Categorical.from_codes(codes, levels, validate=False)


def _block(name: str, values: np.ndarray | pd.Categorical) -> dict[str, np.ndarray]:
    if isinstance(values, np.ndarray):
        return {name: values}
    levels = list(enumerate(values.categories))[1:]
    return {f"{name}[{level}]": (values.codes == code).astype(float) for code, level in levels}


def _right_side(formula: str) -> str:
    response, tilde, terms = formula.partition("~")
    if (tilde and response.strip()) or "|" in formula:
        raise InputError(
            f"--formula {formula!r}: give only the fixed terms, such as 'age + sex'. The features "
            "are the response, and --subject gives the random effect."
        )
    return terms if tilde else formula


def _require_formula_fits(formula: str, frame: pd.DataFrame, widths: dict[str, int]) -> None:
    """Refuse a vast interaction before its matrix is built."""
    from formulaic import Formula

    try:
        terms = [[factor.expr for factor in term.factors] for term in Formula(_right_side(formula))]
    except Exception as error:
        raise _unusable(formula, error) from error
    for factor in {factor for term in terms for factor in term}:
        if (call := _AS_LABELS.match(factor)) and call[1] in frame:
            widths = widths | {factor: frame[call[1]].nunique() - 1}
            record_as_labels(frame[call[1]])
    sizes = {":".join(term): math.prod(widths.get(factor, 1) for factor in term) for term in terms}
    # Combinations that never occur take no column, so a small excess may yet fit.
    if sum(sizes.values()) > 2 * len(frame):
        _require_samples({term: size for term, size in sizes.items() if term != "1"}, len(frame))


def _require_samples(widths: Mapping[str, int], samples: int) -> None:
    if (columns := 1 + sum(widths.values())) > samples and widths:
        widest = max(widths, key=widths.__getitem__)
        raise InputError(
            f"The model has {columns} coefficients for {counted(samples, 'sample')}; {widest!r} "
            f"takes {widths[widest]}. Use fewer terms, or merge their levels."
        )


def _formula_blocks(formula: str, frame: pd.DataFrame) -> dict[str, dict[str, np.ndarray]]:
    from formulaic import model_matrix

    try:
        with np.errstate(all="ignore"):
            matrix = model_matrix(_right_side(formula), frame, context={}, na_action="ignore")
    except Exception as error:  # a formula's terms are Python expressions, and raise anything
        raise _unusable(formula, error) from error
    if INTERCEPT not in matrix:
        raise InputError(f"--formula {formula!r}: the intercept cannot be left out.")
    values = matrix.to_numpy(dtype=float)
    blocks = {}
    for term, positions in matrix.model_spec.term_indices.items():
        name = ":".join(factor.expr for factor in term.factors)
        if not np.isfinite(values[:, positions]).all():
            raise InputError(f"--formula: {name!r} is undefined or infinite for some samples.")
        if term.degree:
            blocks[name] = {matrix.columns[i].replace("[T.", "["): values[:, i] for i in positions}
    return blocks


def _unusable(formula: str, error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    cause = str(error).partition("\n")[0]
    return InputError(
        f"--formula {formula!r} cannot be used: {cause} Write it like 'age + sex * diet', with "
        "backticks around a name that has spaces."
    )


def _require_separable(design: Design, frame: pd.DataFrame) -> None:
    _require_samples(Counter(design.terms[1:]), len(frame))
    unidentified = np.isnan(orthonormal(design.matrix)[1]).any(axis=1)
    involved = dict.fromkeys(np.array(design.terms)[1:][unidentified[1:]].tolist())
    if not involved:
        return
    message = (
        f"The effects of {listing(involved)} cannot be separated, because one follows from the "
        "rest. Leave one out."
    )
    if len(involved) == 2 and all(t in frame and frame[t].nunique() <= 15 for t in involved):
        message += f"\n{pd.crosstab(*(frame[term] for term in involved)).to_string()}"
    raise InputError(message)
