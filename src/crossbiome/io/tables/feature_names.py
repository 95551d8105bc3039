"""What features' names say of their kind: taxa and genes, or substances that were measured."""

import re
from collections.abc import Sequence

from crossbiome.data.taxonomy import is_unclassified, name_key
from crossbiome.io.headings import is_feature, is_leftover

_PREFIX = re.compile(r"^(?:[a-z]{1,10}[._:]+|[A-Z]_)(?=\[?[A-Z][a-z])")  # as in tax.Blautia
_TAXON = re.compile(
    r"\[?[A-Z][a-z]+(?:aceae|ales|coccus|bacter|bacteri(?:um|a)|bacillus|ella|oides|monas|idium"
    r"|vibrio|myces|mycota|virus|viridae|spira|plasma|philus|phila|icutes|oidetes|oidota)(?![a-z])"
    r"|Akkermansia|Alistipes|Blautia|Dialister|Dorea|Escherichia|Neisseria|Roseburia|Rothia"
)
_LATIN = re.compile(
    r"\W?[A-Z][a-z]{2,}(?:ae?|us|um|[ia]s|[tdpcnm]es|[fgt]er|or|x|o|i|ys|ops|[ea]ns|on|thece|toc)"
    r"(?![a-z])|[A-Z][._] ?[a-z]{4,}$|[A-Z][a-z]+e[ _][a-z]{3,}(?:i|us|is|um|a|ae|or|[ea]ns)$"
)
_ANYTHING = re.compile(r"feature[\W_]?\d+", re.IGNORECASE)
_FUNCTION = re.compile(
    r"\b(?:\w*synthesis|glycolysis|degradation|metabolism|fermentation|pathway|superpathway|cycle"
    r"|transporter|subunit|\w{3,}(?<!dise)(?<!ph)ase|resistance|(?:gh|gt|pl|ce|cbm)\d+"
    r"|(?:bin|mag|contig|votu|sv|sp|node|scaffold|genome|gc[af]) ?\d+|\w+bin\d+)\b"
)
_GENE_OR_ID = re.compile(r"[a-z]{3}(?:[A-Z]|\([A-Z\d])|[A-Z\d+-]{5,}:[ _]")  # or MetaCyc's id
_GENE_SYMBOL = re.compile(r"[A-Z][A-Za-z\d-]{1,9}")
_CHEMICAL = re.compile(
    r"""\b(?:[a-z]{2,}(?:ate|ine|ose|ol|one|ide|amine?|cil|ene|ite|hyde|phan|[^e]in)|acids?|urea
    | ammonia | [tg]?(?:[cu]?d|l|h|hd|[abow]?m)?ca | tmao? | gaba | scfas? | lps | crp | tnf\w*
    | (?:il|ifn)\ ?(?:\d+\w?|[abgγ]\w*)
    | (?:l?p[cegis]|sm|cer|[td]a?g|ce|fa)\ (?:a[ae]\ |[op]\ )?[cd]?\d+\ \d+
    | hmdb\d+ | chebi\ \d+ | c\d{5} | x\ \d{5} | m\d+(?:\ \d+)?t\d+ | \d+\ \d+\ ?m\ z
    | (?:metabolite|compound|peak|analyte|lipid|mz|hilic|c18|c8)[ \d]*
    | [mµμunp](?:g|mol)\ (?:[mdk]?[lg]) | [µμumn]m)\b""",
    re.VERBOSE,
)
_NAMES_JUDGED = 200


def is_taxon(name: str) -> bool:
    """Whether a name can only be a taxon's or a feature's."""
    return is_feature(name) or _TAXON.match(_PREFIX.sub("", name)) is not None


def may_be_taxon(name: str) -> bool:
    """Whether a name has the form of a Latin one, as Blautia has, but Diabetes too."""
    return is_leftover(name) or _LATIN.match(_PREFIX.sub("", name)) is not None


def is_function(name: str) -> bool:
    """Whether a name is a pathway's, a bacterial gene's or an assembled genome's."""
    return bool(_GENE_OR_ID.match(name) or _FUNCTION.search(name_key(name)))


def is_substance(name: str) -> bool:
    return not is_taxon(name) and not is_function(name) and bool(_CHEMICAL.search(name_key(name)))


def _is_part(name: str) -> bool:
    if _ANYTHING.fullmatch(name):
        return False
    return is_function(name) or any(
        is_taxon(n) or may_be_taxon(n) for n in {name, name.capitalize()}
    )


def names_parts(names: Sequence[str]) -> bool | None:
    """True for parts of a whole, such as taxa; False for substances; None if names do not say."""
    some = sorted(names)[:: max(1, len(names) // _NAMES_JUDGED)]
    substances = sum(map(is_substance, some))
    parts = sum(map(_is_part, some))
    if substances > max(parts, len(some) / 4):
        return False
    symbols = [name for name in some if _GENE_SYMBOL.fullmatch(name)]
    # The symbols of a transcriptome have many stems, which tells them from numbered features.
    genes = len({name[:3] for name in symbols if name[:3].isalpha()}) > 50
    if 2 * (parts + genes * len(symbols)) >= len(some) or any(map(is_unclassified, names)):
        return True
    return None
