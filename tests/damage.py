"""Damaged inputs, result folders and models, as Hypothesis strategies and ways to read them."""

import io
import json
import shutil
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import crossbiome
from crossbiome.io.files import InputFile
from crossbiome.io.genotypes import open_genotypes
from crossbiome.io.genotypes.collection import listed_records
from crossbiome.io.load import load_any, load_dataset
from crossbiome.io.sheets.covariate_files import join_covariate_files
from crossbiome.io.sheets.sheet import read_sheets
from crossbiome.options.studies import ReadOptions
from crossbiome.reads.fastq import count_reads
from crossbiome.reads.sheet import read_sample_sheet
from crossbiome.reads.taxa import Tree

STORED = Path(__file__).parent / "stored" / "1"
SHEET = "sample_id\tgroup\tage\nS1\tcase\t31\nS2\tcontrol\t4,5\n"
COUNTS = "id\tS1\tS2\nOTU1\t0\t12\nOTU2\t300\t0\nOTU3\t7\t1\n"
LINEAGE = "k__Bacteria|p__Firmicutes"
TEXTS = {
    "table": COUNTS,
    "semicolons": 'Title\n"sample";"age";"g__A";"g__B"\n"S1";31;0,25;0,75\n"S2";40;1;0\n',
    "metaphlan": "#mpa_v30\n#SampleID\tS1\n#clade_name\tNCBI_tax_id\trelative_abundance\n"
    f"UNKNOWN\t-1\t10.0\nk__Bacteria\t2\t90.0\n{LINEAGE}\t2|1239\t90.0\n",
    "mpa": f"k__Bacteria\t30\n{LINEAGE}\t20\n",
    "kraken": "10.0\t1\t1\tU\t0\tunclassified\n90.0\t9\t0\tR\t1\troot\n"
    "90.0\t9\t2\tD\t2\t  Bacteria\n70.0\t7\t7\tS\t562\t    Escherichia coli\n",
    "bracken": "name\ttaxonomy_id\ttaxonomy_lvl\tnew_est_reads\nBlautia obeum\t40520\tS\t12\n",
    "centrifuge": "name\ttaxID\ttaxRank\tnumReads\tnumUniqueReads\nA b\t5\tspecies\t3\t2\n",
    "mothur": "label\tGroup\tnumOtus\tOtu1\tOtu2\n0.03\tS1\t2\t5\t0\n0.03\tS2\t2\t1\t9\n",
    "humann": "# Pathway\tS1_Abundance\nUNMAPPED\t9.5\nPWY-1: a\t2.5\nPWY-1: a|g__A.s__B\t2.5\n",
    "lefse": "class\ta\ta\tb\tb\nid\tS1\tS2\tS3\tS4\nBacteria\t1\t1\t1\t1\n"
    "Bacteria|Firmicutes\t0.5\t0.2\t0\t1\n",
    "long": "Sample\tOTU\tAbundance\tGenus\nS1\ta\t3\tA\nS1\tb\t0\tB\nS2\ta\t5\tA\n",
    "biom": "# Constructed from biom file\n#OTU ID\tS1\tS2\ttaxonomy\n1\t0.0\t2.0\tk__A; p__B\n",
    "metadata": SHEET,
    "taxonomy": "Feature ID\tTaxon\nOTU1\tk__A; p__B; c__\nOTU2\tk__A; p__C\n",
    "synonyms": "1\t|\tOTU1\t|\t\t|\tscientific name\t|\n1\t|\tOTU2\t|\t\t|\tsynonym\t|\n",
    "manifest": "cohort\ttable\tmetadata\tlevel\nA\tcounts\tsheet\t\nB\tcounts\tsheet\t\n",
}
_TOKENS = [
    *(mark.encode() for mark in "\t\n\r,;|\"'# .-%~/\0é²٣\u2028"), b"", b"\xff", b"\t\t", b"\n\n",
    b"0", b"-1", b"NA", b"inf", b"1e999", b"1e308", b"9" * 400, b"1,234", b"k__", b"Total", b"S1",
    b"sample_id", b"age", b"taxonomy", b"unclassified",
]  # fmt: skip
_VALUES = [None, True, -1, 0, 10**6, 0.5, float("nan"), "", "x", [], [[]], [0], {}, {"x": 1}]
_ARRAY_CHANGES = [
    lambda a: a[:0], lambda a: a[:-1], lambda a: a[None], lambda a: a.astype(str),
    lambda a: np.zeros_like(a), lambda a: np.full(a.shape, np.nan), lambda a: np.full_like(a, 99),
    lambda a: np.array(1),
]  # fmt: skip

places = st.integers(0, 1 << 16)
edits = st.lists(
    st.tuples(places, st.sampled_from([0, 0, 1, 2, 5, 12, 1 << 30]), st.sampled_from(_TOKENS)),
    min_size=1, max_size=4,
)  # fmt: skip


def edited(content, changes):
    """Each change puts a token in place of some bytes."""
    for place, length, token in changes:
        start = place % (len(content) + 1)
        content = content[:start] + token + content[start + length :]
    return content


def edited_json(content, draw):
    """With one value, at any depth, replaced or removed."""
    document = json.loads(content)

    def paths(value, above):
        keys = value if isinstance(value, dict) else range(min(len(value), 2))
        for key in keys:
            yield *above, key
            if isinstance(value[key], dict | list):
                yield from paths(value[key], (*above, key))

    *above, key = draw(st.sampled_from(list(paths(document, ()))))
    holder = reduce(getitem, above, document)
    if (value := draw(st.sampled_from([*_VALUES, ...]))) is ...:
        del holder[key]
    else:
        holder[key] = value
    return json.dumps(document).encode()


def read_damaged_text(folder, draw):
    kind = draw(st.sampled_from(list(TEXTS)))
    counts, sheet, path = folder / "counts", folder / "sheet", folder / "profiles" / "S1.txt"
    path.parent.mkdir(exist_ok=True)
    counts.write_text(COUNTS)
    sheet.write_text(SHEET)
    path = folder / kind if kind == "manifest" else path
    path.write_bytes(edited(TEXTS[kind].encode(), draw(edits)))
    if kind == "manifest":
        return load_dataset(manifest=path)
    if kind in ("metadata", "taxonomy", "synonyms"):
        return load_dataset(counts, **{kind: path})
    table = draw(st.sampled_from([path, path.parent]))
    return load_any(table, draw(st.sampled_from([None, sheet])), ReadOptions())


def read_damaged_result(folder, draw):
    copy = shutil.copytree(STORED / "result", folder / "result", dirs_exist_ok=True)
    path = draw(st.just(copy / "run.json") | st.sampled_from(sorted(copy.glob("*.tsv"))))
    if path.suffix == ".json" and draw(st.booleans()):
        path.write_bytes(edited_json(path.read_bytes(), draw))
    else:
        path.write_bytes(edited(path.read_bytes(), draw(edits)))
    result = crossbiome.load_result(copy)
    return repr(result), result._repr_html_()


def draw_damaged_result(folder, draw):
    read_damaged_result(folder, draw)
    return crossbiome.report(folder / "result")


def use_damaged_model(folder, draw, models=None):
    """The archive's checksums are sound, so the damage gets as far as the model's own checks."""
    name = draw(st.sampled_from(models or sorted(path.stem for path in STORED.glob("*.model"))))
    with zipfile.ZipFile(STORED / f"{name}.model") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    member = draw(st.just("model.json") | st.sampled_from(list(members)))
    if member == "model.json":
        members[member] = edited_json(members[member], draw)
    elif draw(st.booleans()):
        members[member] = edited(members[member], draw(edits))
    else:
        change, buffer = draw(st.sampled_from(_ARRAY_CHANGES)), io.BytesIO()
        np.save(buffer, change(np.load(io.BytesIO(members[member]))))
        members[member] = buffer.getvalue()
    with zipfile.ZipFile(folder / "model", "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return crossbiome.predict(folder / "model", STORED / "samples.tsv", STORED / "sheet.tsv")


VCF = (
    '##fileformat=VCFv4.2\n##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'
    "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tS1\tS2\n"
    "1\t5\ta\tA\tC,G\t.\t.\t.\tGT\t0/1\t2|2\n2\t9\tb\tA\tC\t.\t.\tR2=0.5\tGT:DS\t0/1:0.75\t./.:.\n"
)
BED = b"\x6c\x1b\x01\x0b\x06"
GENETIC_FILES = {
    "g.bed": BED, "g.bim": b"1\ta\t0\t5\tC\tA\nX\t.\t0\t9\tC\tA\n",
    "g.fam": b"F S1 0 0 1 -9\nF S2 0 0 2 -9\n", "p.pgen": BED,
    "p.pvar": b"##x\n#CHROM\tPOS\tID\tREF\tALT\tINFO\n1\t5\ta\tA\tC\tR2=1\n1\t9\tb\tA\tC\t.\n",
    "p.psam": b"#IID\tSEX\nS1\t1\nS2\tNA\n", "v.vcf": VCF.encode(), "g.list": b"ID\na\nb\n",
    "g.covar": b"#FID IID PC1 site\nF S1 0.5 x\nF S2 -9 y\n",
}  # fmt: skip


def write_one_damaged(files, folder, draw):
    """The path of the one that is damaged."""
    chosen = draw(st.sampled_from(list(files)))
    for name, content in files.items():
        (folder / name).write_bytes(edited(content, draw(edits)) if name == chosen else content)
    return folder / chosen


def read_damaged_genotypes(folder, draw):
    genotypes = open_genotypes(write_one_damaged(GENETIC_FILES, folder, draw).with_suffix(""))
    join_covariate_files(pd.DataFrame(index=["S1", "S2"]), folder / "g.covar")
    return list(genotypes.blocks()), listed_records(folder / "g.list", genotypes)


READS_FILES = {
    "runs": b"sample_id\tfastq_1\tfastq_2\tcohort\nS1\ta.fq\t\tA\nS2\ta.fq\tb.fq\tB\n",
    "a.fq": b"@r/1\nACGT\n+\nIIII\n", "b.fq": b"@r/2\nACGT\n+\nIIII\n",
    "nodes.dmp": b"1\t|\t1\t|\tno rank\t|\n2\t|\t1\t|\tspecies\t|\n",
    "names.dmp": b"1\t|\troot\t|\t\t|\tscientific name\t|\n2\t|\tA b\t|\t\t|\tscientific name\t|\n",
}  # fmt: skip


def read_damaged_reads(folder, draw):
    write_one_damaged(READS_FILES, folder, draw)
    (sheet, *_) = read_sheets(InputFile.at(folder / "runs"), "the sheet")
    read_sample_sheet(sheet, folder, None, need_cohorts=True)
    count_reads([str(folder / "a.fq"), str(folder / "b.fq")])
    return Tree.read(folder).lineage("2")
