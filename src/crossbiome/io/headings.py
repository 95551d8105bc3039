"""What the headings that people and programs give to rows and columns reveal."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

import numpy as np

from crossbiome.data.lineage import RANK_NAMES, is_lineage
from crossbiome.data.taxonomy import is_sequence_variant, is_unclassified, name_key


@lru_cache(maxsize=8)  # one name meets several tests in a row
def letters(name: str) -> str:
    """A heading without its letter case and punctuation."""
    return name_key(name).replace(" ", "")


def _heading(pattern: str) -> Callable[[str], bool]:
    """A test of a whole heading, whatever its letter case and punctuation."""
    compiled = re.compile(pattern, re.VERBOSE)
    return lambda name: len(name) < 30 and compiled.fullmatch(letters(name)) is not None


names_samples = _heading(r"samples?(id|name|accession)?s? | run(id|accession)? | library(id)?")
names_ids = _heading(r"id | name | index | rownames?")
names_features = _heading(
    r"""(features?|z?otus?|asvs?|motus?|genes?|probe|pathways?|clade|tax(on|a)|ko|metabolites?
         |observation|organism|function)(ids?|names?|symbol|family|families)?
    | (consensus)?(taxonomy|lineage) | species | genus | family | phylum | symbol | classification
    | (representative)?sequence"""
)
names_lineages = _heading(r"(consensus|full)?(taxonomy|lineage) | taxon | classification")
names_taxon_ids = _heading(r"(ncbi|clade)?tax(on|onomy)?id")
_TOTAL = (
    r"totals?|sums?|summe|gesamt|totale|totaal|totalt|somme|suma|summa|soma|合计|总计|总和|合計"
)
names_total = _heading(
    rf"""(grand|row|col|column|sample|overall|read)?({_TOTAL}|means?|averages?|avg|median)
    (of)?(all)?(counts?|abundances?|otus|asvs|taxa|features|samples?|persample)?"""
)
_names_confidence = _heading(
    r"[a-z]*(confidence|bootstrap) | consensus | taxonomylvl | (gene|transcript)?length"
    r"| entrez(gene)?(id)? | chr | start | end | strand"
)
names_statistic = _heading(
    r"""sd | stde?v? | sem | cv | variance | min(imum)? | max(imum)? | prevalence | [pq]val(ue)?
    | padj | fdr | log2?(fc|foldchange) | (row|average)?(mz|rt(min)?|retentiontime) | mass
    | l?lo[dq] | uloq"""
)
names_sample_fact = _heading(
    r"""(host)?(subject|patient|participant|individual|donor)(id|number|no)?
    | (host)?(age(years|months|days|category|group)?|sex|gender|bmi|bodymassindex|weight|height)
    | (sub)?class | label | group | target | outcome | response | status | diagnosis | phenotype
    | (study)?condition | disease(status|state)? | treatment | event | stage | grade | padding
    | (study|cohort|batch|dataset|project|site|plate)(id|name)? | country | smok(er|ing)
    | time(point)? | visit | day | week | month | year | date | replicate | latitude | longitude
    | (sequencing|read)?depth | (number|num|n|total)(of)?(reads|bases) | librarysize
    | notes? | comments? | metadata\d+"""
)


def _mention(pattern: str) -> Callable[[str], bool]:
    """A test of the words of a heading."""
    compiled = re.compile(rf"\b(?:{pattern})\b", re.VERBOSE)
    return lambda name: compiled.search(name_key(name)) is not None


mentions_total = _mention(rf"{_TOTAL} | all | overall")
# Words that no gene, metabolite or pathway is called by.
_FACT = r"""age(?!\ (?:rage|\d)) | sex(?!\ (?:pil|horm|pher|determ)) | gender | bmi | diagnosis
    | smok(?:er|ing) | outcome | status | timepoint | visit | days | weeks | months | years | score
    | survival(?!\ (?:protein|motor)) | (?:os|pfs|dfs|rfs)\ (?:time|event) | follow\ ?up
    | bristol | severity | symptoms? | date | ^id | id$ | ^(?:body\ )?(?:weight|height)
    | ^(?:clin(?:ical)?|meta(?:data)?|pheno)\ \w+ | ^(?:case|dose|time\ \w+|is\ [a-z]\w*)$"""
mentions_sample_fact = _mention(_FACT)
mentions_measurement = _mention(
    rf"""{_FACT} | (?:hs)?crp | hba1c | il\ ?\d+\w? | cd[48] | ph | shannon | simpson | chao1?
    | index | ratio | diabetes | t[12]d | asthma | cancer | adenoma | colitis | hypertension
    | calories | inflammation | duration | fib(?:er|re) | triglycerides | \w+cytes | urea
    | sodium | calcium | potassium | pc(?:oa?)?\ ?\d+ | antibiotics?$ | medication
    | infection | remission | mmse | [hl]dl | e?gfr | [sd]bp | homa | pressure | waist | intake
    | temperature | salinity | moisture | richness | titers? | respon(?:der|se) | relapse | change
    | fit | fobt"""
)
is_leftover = _mention(
    r"""un[a-z]+ed | ^nan?$ | unknown | others? | remainder | rest | rare | metagenome
    | bacteri(?:um|a) | archaeon | \w*phage | \w*virus | spp? | genus | clade | candidat\w+
    | incertae | chloroplast | mitochondria | (?:gut|marine|soil|termite|terrestrial)\ group
    | human\ gut | ambiguous\ taxa | et\ rel | low\ abundance | cluster"""
)

_FEATURE = re.compile(
    r"(?i:(?:z?otu|asv|denovo|feature|tax(?:on|a)|species|genus|gene|cluster|ncbi|sgb)[\W_]?\d+$)"
    r"|(?:K\d{5}|COG\d{4}|PF\d{5}|GO:\d{7}|EC:\d|ENS[A-Z]*[GT]\d{11})\b|UniRef\d+_|.*(?:PWY|_mOTU_v)"
    r"|[A-Z][a-z]+(?:aceae|ales|coccus|bacter|bacterium|bacillus|ella|oides|monas|idium)(?:$|[ _.])"
)
_SAMPLE = re.compile(
    r"(?i:(?:sample|subject|patient|s)[\W_]?\d+)|(?:[SED]R[RSX]|SAM[NED]A?|GSM)\d{4}"
)


def is_corner(heading: str) -> bool:
    """Whether a heading is a usual one for the names of a table's rows."""
    return names_samples(heading) or names_features(heading) or names_ids(heading)


def holds_ids(heading: str) -> bool:
    """Like `is_corner`, without headings that a sample could have, such as KO."""
    if names_features(heading):
        return heading[-2:].casefold() == "id" and not names_taxon_ids(heading)
    return names_samples(heading) or names_ids(heading)


def is_feature(name: str) -> bool:
    return is_lineage(name) or is_sequence_variant(name) or _FEATURE.match(name) is not None


def likeness(names: Sequence[str]) -> float:
    """From 1, where all names look like features, to -1, where all look like samples."""
    some = names[:: max(1, len(names) // 200)]
    scores = [1 if is_feature(name) else -1 if _SAMPLE.match(name) else 0 for name in some]
    return sum(scores) / max(1, len(scores))


def describes_features(name: str) -> bool:
    """Whether a heading names a fact about each feature, such as its lineage."""
    return name.casefold() in RANK_NAMES or any(
        test(name) for test in (names_lineages, names_taxon_ids, _names_confidence)
    )


def is_fact(heading: str, named: Collection[str]) -> bool:
    """Whether a row or column holds no measurements, even if its cells are numbers.

    ``named`` are the headings, in lower case, that the user said so of. With ``none`` among them,
    usual headings such as age are features like any other.
    """
    folded = heading.casefold()
    if folded in named:
        return True
    if folded[-1:].isdigit() and "metadata" not in folded:  # a short cut for OTU1, OTU2, ...
        return False
    return holds_ids(heading) or (
        "none" not in named and (names_sample_fact(heading) or describes_features(heading))
    )


def sample_facts(names: Sequence[str], named: Collection[str], corner: str) -> np.ndarray:
    """Which of a table's would-be features describe samples instead.

    They are those of `is_fact` and, beside features with rank prefixes, those without. QIIME 2's
    bar plot export, whose ``corner`` is ``index``, may have more of them than it has taxa.
    """
    facts = np.array([is_fact(name, named) for name in names], dtype=bool)
    taxa = np.array(["__" in name and is_lineage(name) for name in names], dtype=bool)
    if not taxa.any() or "none" in named:
        return facts
    rest = sum(not (fact or is_unclassified(n)) for n, fact in zip(names, facts, strict=True))
    if taxa.sum() > 0.5 * rest * (corner != "index"):
        for position in np.flatnonzero(~taxa).tolist():
            name = names[position]
            other = is_leftover(name) or names_total(name) or ";" in name or "|" in name
            facts[position] |= not (other or is_feature(name) or is_unclassified(name))
    return facts
