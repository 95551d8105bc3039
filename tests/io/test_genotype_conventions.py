"""What the VCF and PLINK specifications allow, beyond diploid calls of human autosomes."""

import gzip

import numpy as np
import pandas as pd
import pytest

from crossbiome import InputError
from crossbiome.io.genotypes import open_genotypes
from crossbiome.io.genotypes.chromosomes import autosomes_among
from tests.genetics.scan_data import write_bed, write_sites

IDS = [f"s{number}" for number in range(80)]


def dosages(path):
    return np.maximum(np.concatenate([b.dosages for b in open_genotypes(path).blocks()]), -1)


@pytest.mark.parametrize(
    ("alt", "field", "cells", "expected"),
    [
        ("G", "GT", "0/0/0/1 0/0/1/1 0/1/1/1 ./././.", [[0.5, 1, 1.5, -1]]),
        ("G", "GT", "0/1 0/0/1/1 1 0/1/1", [[1, 1, 2, 4 / 3]]),
        ("G", "GT:DS", "0/0/0/1:1 0/1/1/1:3.2 1/1/1/1:4 .:2", [[0.5, 1.6, 2, 1]]),
        ("G", "GP", "0,30,60 30,0,30 60,30,0 0,0,0", [[0.001, 1, 1.999, -1]]),
        ("G", "GP", "100,0,0 10,90,0 0,0,100 .", [[0, 0.9, 2, -1]]),
        ("G", "GP", "0.2,0.8 0,1 1,0 .", [[1.6, 2, 0, -1]]),
        ("G", "GP", "0.2,0.8 0,1,0 0.5,0.5,0 .,.,.", [[1.6, 1, 0.5, -1]]),
        ("G", "GP", "0,0,1,0,0 0,0,0,0,1 1,0,0,0,0 0,1,0,0,0", [[1, 2, 0, 0.5]]),
        ("G,T", "GP", "0,0,1 0,0,0,0,1,0 0,1,0 .", [[0, 1, 2, -1], [2, 1, 0, -1]]),
        ("G,T", "DS", "1,0 0.5,1 0,2 0,0", [[1, 0.5, 0, 0], [0, 1, 2, 0]]),
    ],
)
def test_dosages_at_any_ploidy_and_scale(tmp_path, alt, field, cells, expected):
    site = [1, 1, "v", "A", alt, ".", field, *cells.split()]
    path = write_sites(tmp_path / "g.vcf", IDS[:4], [site])
    np.testing.assert_allclose(dosages(path), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["g.vcf", "g.vcf.gz"])
def test_a_call_may_begin_with_its_phase(tmp_path, name):
    site = [1, 1, "v", "A", "G", ".", "GT", "|0|1", "/0/0", "|1|1", "/./."]
    text = write_sites(tmp_path / "g.vcf", IDS[:4], [site]).read_bytes().replace(b"4.2", b"4.4")
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    assert dosages(tmp_path / name).tolist() == [[1, 0, 2, -1]]


def test_failed_sites_and_negative_positions_are_not_usable(tmp_path):
    sites = [[1, 1, "v", "A", "G", ".", "GT", "0/1"]] * 4
    text = write_sites(path := tmp_path / "g.vcf", IDS[:1], sites).read_text()
    for verdict in ("PASS", "LowQual;q10", "PASS;GENOTYPED"):
        text = text.replace("G\t.\t.\t.", f"G\t.\t{verdict}\t.", 1)
    path.write_text(text)
    for keep, expected in ((False, [True, False, True, True]), (True, [True] * 4)):
        opened = open_genotypes(path, keep_failed=keep)
        variants = next(opened.all_variants())
        assert opened.usable(variants)[0].tolist() == expected
    assert opened.usable(variants.assign(pos=[-5, 0, 1, 2]))[0].tolist() == [False] + [True] * 3


def genome(path, autosomes, others=(), *, males=0.5, lengths=False):
    """``others`` are X, Y, XY and MT under PLINK's numbers, or None where one is absent."""
    random = np.random.default_rng(0)
    male, calls, frames = np.arange(len(IDS)) < males * len(IDS), [], []
    for number, kind in enumerate([*"A" * autosomes, *others], 1):
        if kind is None:
            continue
        first, second = random.random((2, 60, len(IDS))) < 0.4
        single = {"X": male, "Y": True, "MT": True}.get(kind, False)
        own = first.astype(int) + np.where(single, first, second)
        calls.append(np.where(male, own, -1) if kind == "Y" else own)
        length = 150e6 if kind == "X" else 200e6 - 160e6 * min(number / autosomes, 1)
        pos = np.linspace(1, length if lengths else length / 1e6, 60).astype(int)
        frames.append(pd.DataFrame({"chrom": str(number), "pos": pos}))
    variants = pd.concat(frames).assign(variant=".", effect_allele="A", other_allele="G")
    return write_bed(path, np.concatenate(calls), variants, IDS)


@pytest.mark.parametrize(("males", "lengths"), [(0.5, False), (0, True), (1, False)])
@pytest.mark.parametrize("others", [["X"], ["X", "Y"], ["X", "Y", "XY", "MT"]])
@pytest.mark.parametrize("autosomes", [18, 19, 20, 22, 26, 29, 31, 38])
def test_a_numbered_x_is_found(tmp_path, autosomes, others, males, lengths):
    opened = open_genotypes(
        genome(tmp_path / "g.bed", autosomes, others, males=males, lengths=lengths)
    )
    assert len(opened.autosomes) == autosomes
    assert f"past {autosomes}" in opened.notes[0].text


@pytest.mark.parametrize("autosomes", [5, 18, 19, 20, 21, 22, 23, 25, 26, 29, 31, 38])
def test_autosomes_alone_are_all_kept(tmp_path, autosomes):
    path = genome(tmp_path / "g.bed", autosomes, lengths=True)
    assert len(open_genotypes(path).autosomes) == autosomes


@pytest.mark.parametrize(("host", "autosomes"), [("mouse", 19), ("cattle", 29), ("dog", 38)])
def test_an_x_that_does_not_show_is_asked_about(tmp_path, host, autosomes):
    path = genome(tmp_path / "g.bed", autosomes, ["X"], males=0)
    with pytest.raises(InputError, match=f"chromosome {autosomes + 1} may be .*--autosomes {host}"):
        open_genotypes(path)
    assert len(open_genotypes(path, autosomes=host).autosomes) == autosomes


def test_the_header_declares_the_autosomes(tmp_path):
    sites = [[number, 1, ".", "A", "G", ".", "GT", "0/1"] for number in (23, 26, 27)]
    text = write_sites(path := tmp_path / "g.vcf", IDS[:1], sites).read_text()
    path.write_text(text.replace("##INFO", "##chrSet=<ID=1,autosomePairCt=26,X,Y>\n##INFO"))
    assert open_genotypes(path).autosomes == ["23", "26"]


def test_x_among_roman_numerals_is_ten():
    assert autosomes_among(["chrIX", "chrX", "chrXI", "chrM"], 0) == ["chrIX", "chrX", "chrXI"]
    assert autosomes_among(["IV", "V", "X"], 0) == ["IV", "V"]
