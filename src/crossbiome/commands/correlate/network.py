"""Significant links as GraphML, which Cytoscape, Gephi, igraph and NetworkX open."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pandas as pd

from crossbiome.data.taxonomy import short_name

_NODE = {"label": "string", "feature": "string", "table": "string"}
_EDGE = {"group": "string", "effect": "double", "p": "double", "q": "double", "n": "int"}
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def graphml(links: pd.DataFrame) -> str:
    """One edge for each row of a results table, between its ``feature`` and its ``term``."""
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
