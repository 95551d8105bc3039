"""Every pair of features: overall and in each class, by cohort and pooled, and as a network."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import pandas as pd

from crossbiome.cohorts.pooling import Pooling, leave_cohorts_out
from crossbiome.cohorts.rows import ESTIMATE, CohortEstimates, Rows, TidyTable, cohort_rows
from crossbiome.cohorts.samples import group_names
from crossbiome.cohorts.splitting import ByCohort, split_study
from crossbiome.commands.correlate.background import Background
from crossbiome.commands.correlate.options import CorrelateOptions
from crossbiome.commands.correlate.words import OVERALL
from crossbiome.data.study import Study
from crossbiome.data.taxonomy import short_name
from crossbiome.errors import InputError
from crossbiome.execution.threads import thread_map
from crossbiome.stats.correlation import (
    Correlations,
    spearman,
    stratified_p,
)
from crossbiome.stats.meta import POOLED
from crossbiome.stats.multiple import adjust_p

_KEYS = ("feature", "term", "group", "cohort", "method")
_COLUMNS = [*_KEYS, *ESTIMATE, "p", "q", "n", "status", "cohorts", "i2", "cochran_p", "loo_p"]
_FEWEST_IN_STRATUM = 12
# About 3.5 GB in memory.
_MOST_ROWS = 10_000_000
_NODE = {"label": "string", "feature": "string", "table": "string"}
_EDGE = {"group": "string", "effect": "double", "p": "double", "q": "double", "n": "int"}
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def group_masks(study: Study) -> dict[str, np.ndarray]:
    """All samples, then those of each class."""
    classes = {
        f"{name} (class)" if name == OVERALL else name: study.y == code
        for code, name in enumerate(group_names(study))
    }
    return {OVERALL: np.ones(len(study.y), dtype=bool)} | classes


def check_size(first: int, second: int, study: Study) -> None:
    cohorts = len(study.cohorts)
    rows = first * second * len(group_masks(study)) * (cohorts + (cohorts > 1))
    if rows > _MOST_ROWS:
        raise InputError(
            f"{first:,} by {second:,} features would give {rows:,} rows, and the limit is "
            f"{_MOST_ROWS:,}. Raise --min-prevalence, or choose a higher --level or --second.level."
        )


def correlate_pairs(
    first: pd.DataFrame,
    second: pd.DataFrame,
    study: Study,
    background: Background,
    options: CorrelateOptions,
) -> pd.DataFrame:
    """``feature`` is of the first table and ``term`` of the second. One cohort is only pooled."""
    if first.empty or second.empty:
        return pd.DataFrame(columns=_COLUMNS)
    x, y = first.to_numpy(dtype=float), second.to_numpy(dtype=float)
    pairs = {
        "feature": np.repeat(first.columns.to_numpy(dtype=object), y.shape[1]),
        "term": np.tile(second.columns.to_numpy(dtype=object), x.shape[1]),
    }

    cohorts = split_study(study)

    def in_group(mask: np.ndarray) -> Rows:
        def estimate(rows: np.ndarray) -> Correlations:
            rows = rows[mask[rows]]
            strata = background.strata(rows, _FEWEST_IN_STRATUM)
            return spearman(x[rows], y[rows], study.subject[rows], strata)

        return correlation_rows(cohorts.map(estimate), Pooling(options), options.fdr)

    masks, table = group_masks(study), TidyTable()
    by_group = dict(zip(masks, thread_map(in_group, masks.values()), strict=True))
    blocks = [(group, cohort) for group, rows in by_group.items() for cohort in rows]
    for group, cohort in sorted(blocks, key=lambda block: block[1] != POOLED):
        rows = by_group[group].pop(cohort).filter(_COLUMNS)
        table.add(rows, **pairs, group=group, cohort=cohort, method="spearman")
    return table.build(_COLUMNS)


def correlation_rows(found: ByCohort[Correlations], pooling: Pooling, fdr: float = 0.05) -> Rows:
    """Fisher's z is pooled, and turned back into correlations; ``se`` stays that of z.

    The normal tail is too thin for two sparse features, so a pooled ``p`` is never less than
    `stratified_p`. A study of one cohort has only pooled rows. Cohorts are left out in turn only
    for the links at this ``fdr``.
    """
    fits = found.map(
        lambda one: CohortEstimates(one.estimates(), one.by_pair(one.n)), parallel=True
    )
    independent = {name: cohort.fit for name, cohort in fits.independent.items()}
    pooling = pooling.learned(list(independent.values()))
    if len(fits.cohorts) > 1:
        rows = cohort_rows(fits, pooling)
        least = stratified_p(list(found.independent.values()))
        rows[POOLED]["p"] = np.maximum(rows[POOLED]["p"], least)
    else:
        rows = {name: cohort.rows() for name, cohort in fits.cohorts.items()}
    for name, frame in rows.items():
        rho = found.cohorts[name].rho.ravel() if name != POOLED else np.tanh(frame["effect"])
        frame["effect"] = rho  # a perfect correlation stays 1, though its z was made finite
        frame["ci_low"] = np.minimum(np.tanh(frame["ci_low"]), rho)
        frame["ci_high"] = np.maximum(np.tanh(frame["ci_high"]), rho)
        frame["q"] = adjust_p(frame["p"])
    if POOLED in rows:
        links = np.flatnonzero(rows[POOLED]["q"] <= fdr)
        worst = leave_cohorts_out(independent, pooling, links)["loo_p"]
        rows[POOLED]["loo_p"] = worst.set_axis(links)
        return rows
    (frame,) = rows.values()
    return {POOLED: frame.assign(cohorts=frame["effect"].notna().astype(int))}


def graphml(links: pd.DataFrame) -> str:
    """The links as GraphML, which Cytoscape, Gephi, igraph and NetworkX open: an edge a row."""
    root = Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    for owner, keys in (("node", _NODE), ("edge", _EDGE)):
        for name, kind in keys.items():
            SubElement(
                root, "key", {"id": name, "for": owner, "attr.name": name, "attr.type": kind}
            )
    graph = SubElement(root, "graph", edgedefault="undirected")
    ends = []
    for table, column in (("first", "feature"), ("second", "term")):
        codes, features = pd.factorize(links[column])
        ends.append([f"{table}{code}" for code in codes])
        for code, feature in enumerate(features):
            node = SubElement(graph, "node", id=f"{table}{code}")
            _describe(node, {"label": short_name(feature), "feature": feature, "table": table})
    for source, target, facts in zip(*ends, links[list(_EDGE)].to_dict("records"), strict=True):
        _describe(SubElement(graph, "edge", source=source, target=target), facts)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _describe(element: Element, facts: dict[str, object]) -> None:
    for key, value in facts.items():
        SubElement(element, "data", key=key).text = _NOT_XML.sub(" ", str(value))
