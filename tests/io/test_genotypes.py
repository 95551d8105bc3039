import gzip
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from crossbiome import InputError
from crossbiome.io.genotypes import open_genotypes, plink
from crossbiome.io.genotypes.collection import listed_records
from crossbiome.io.genotypes.paths import leading_genotypes
from crossbiome.io.genotypes.samples import find_people, sample_frame
from tests.genetics.scan_data import population, write_bed, write_bgen, write_sites, write_vcf

CALLS, VARIANTS, TABLE, _ = population()
CALLS = CALLS[:2100, :30].copy()
CALLS[::7, ::4] = -1
VARIANTS, IDS = VARIANTS[:2100], TABLE.index[:30]
WRITERS = {"g.bed": write_bed, "g.vcf": write_vcf, "g.bgen": write_bgen}


def everything(source, samples=None):
    blocks = list(open_genotypes(source).blocks(samples))
    dosages = np.maximum(np.concatenate([block.dosages for block in blocks]), -1)
    return pd.concat([block.variants for block in blocks], ignore_index=True), dosages


def assert_whole(source):
    variants, dosages = everything(source)
    np.testing.assert_array_equal(dosages, CALLS)
    assert variants[VARIANTS.columns].to_numpy().tolist() == VARIANTS.to_numpy().tolist()


@pytest.fixture
def bed(tmp_path):
    return write_bed(tmp_path / "g.bed", CALLS, VARIANTS, IDS)


@pytest.mark.parametrize(
    ("name", "shape", "missing", "total"),
    [
        ("plink1/plink_sim_10s_100v_10pmiss.bed", (100, 10), 111, 955),
        ("plink1/example_3chr.bed", (500, 500), 0, 97547),
        ("plink2/example.pgen", (1000, 500), 0, 149712),
        ("plink2/simple-multiallelic.pgen", (6, 5), 0, 7),
        ("vcf/set1a.vcf", (10, 60), 0, 363.611),
        ("vcf/dosage_10markers.vcf.gz", (10, 1000), 0, 1612),
        ("vcf/genotype_10markers.missingness.vcf.gz", (10, 1000), 6, 1611),
        ("bgen/example_3chr.bgen", (500, 500), 0, 402453),
    ],
)
def test_real_files(shared, name, shape, missing, total):
    _, dosages = everything(shared(f"formats/{name}"))
    assert (dosages.shape, (dosages < 0).sum()) == (shape, missing)
    assert dosages[dosages >= 0].sum() == pytest.approx(total, abs=2e-3)


def test_a_real_site_with_two_alternatives_is_split(shared):
    variants, dosages = everything(shared("formats/plink2/simple-multiallelic.pgen"))
    own = variants["variant"] == "1:10116:A:G"
    assert variants.loc[own, "effect_allele"].tolist() == ["G", "T"]
    assert dosages[own].sum(axis=1).tolist() == [5, 2]


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_calls_in_any_order_of_people(tmp_path, name):
    path = WRITERS[name](tmp_path / name, CALLS, VARIANTS, IDS)
    assert_whole(path)
    some = np.array([20, 3, 11])
    np.testing.assert_array_equal(everything(path, some)[1], CALLS[:, some])


def test_a_bed_file_needs_no_extra(bed, monkeypatch):
    monkeypatch.setattr(plink, "find_spec", lambda name: None)
    assert_whole(bed)
    np.testing.assert_array_equal(everything(bed, np.array([9, 2]))[1], CALLS[:, [9, 2]])


@pytest.mark.parametrize("given", ["", "chr*.bed", "chr2,{0}/chr10.bim"])
def test_files_by_chromosome_may_order_their_people_differently(tmp_path, given):
    write_bed(tmp_path / "chr2.bed", CALLS[:1500], VARIANTS[:1500], IDS)
    write_bed(tmp_path / "chr10.bed", CALLS[1500:, ::-1], VARIANTS[1500:], IDS[::-1])
    assert_whole(f"{tmp_path}/{given.format(tmp_path)}")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\t", " "),
        lambda text: text.replace("\t", "   ").replace("\n", "\r\n"),
        lambda text: text.rstrip(),
        lambda text: text + "\n\n",
        lambda text: "\ufeff" + text,
    ],
)
def test_resaved_lists_of_variants_and_people(bed, resave):
    for path in (bed.with_suffix(".bim"), bed.with_suffix(".fam")):
        path.write_bytes(resave(path.read_text()).encode())
    assert_whole(bed)
    assert open_genotypes(bed).samples["id"].tolist() == IDS.tolist()


def test_a_compressed_variant_table(shared, tmp_path):
    for end in ("pgen", "psam"):
        shutil.copy(shared(f"formats/plink2/example.{end}"), tmp_path)
    with pa.output_stream(tmp_path / "example.pvar.zst") as packed:
        packed.write(shared("formats/plink2/example.pvar").read_bytes())
    assert everything(tmp_path / "example")[1].sum() == 149712


def test_the_fields_of_a_vcf(tmp_path):
    sites = [
        ["1", 5, ".", "A", "C,G", ".", "GT", "1/2", "2|2", "./1"],
        ["1", 6, "b", "A", "C", "R2=0.25", "GT:DS", "0/1:0.75", "1/1:.", "./.:."],
        ["1", 7, "c", "A", "C", ".", "GP", "0.5,0.5,0", "0,0.25,0.75", "0,0,0"],
        ["1", 8, "d", "A", "C,T", ".", "DS", "0.5,1", "0,0", "2,0"],
        ["X", 9, "e", "A", ".", ".", "GT", "0", "0/0", "."],
    ]
    variants, dosages = everything(write_sites(tmp_path / "g.vcf", "xyz", sites))
    assert dosages.tolist() == [
        [1, 0, -1],
        [1, 2, -1],
        [0.75, 2, -1],
        [0.5, 1.75, -1],
        [0.5, 0, 2],
        [1, 0, 0],
        [0, 0, -1],
    ]
    assert variants["variant"].tolist() == ["1:5:A:C", "1:5:A:G", "b", "c", "d", "d", "e"]
    assert variants["quality"].dropna().to_dict() == {2: 0.25}


def test_phased_and_many_alleled_bgen(tmp_path):
    from bgen import BgenWriter

    with BgenWriter(tmp_path / "g.bgen", 2, ["x", "y"]) as bgen:
        haplotypes = np.array([[1.0, 0, 0, 1], [0, 1, 0, 1]])
        bgen.add_variant("a", "a", "1", 1, ["A", "C"], haplotypes, phased=True)
        bgen.add_variant("b", "b", "1", 2, ["A", "C", "G"], np.eye(6)[[4, 5]])
    assert everything(tmp_path / "g.bgen")[1].tolist() == [[1, 2], [1, 0], [1, 2]]


@pytest.mark.parametrize("name", [*WRITERS, "g.vcf.gz", "g.pgen"])
@pytest.mark.parametrize("share", [0.001, 0.6, 0.9999])
def test_a_truncated_file_is_named(tmp_path, shared, name, share):
    path = tmp_path / name
    if name == "g.pgen":
        for end in ("pgen", "psam", "pvar"):
            shutil.copyfile(shared(f"formats/plink2/example.{end}"), tmp_path / f"g.{end}")
    elif name == "g.vcf.gz":
        plain = write_vcf(tmp_path / "plain.vcf", CALLS, VARIANTS, IDS)
        path.write_bytes(gzip.compress(plain.read_bytes()))
    else:
        WRITERS[name](path, CALLS, VARIANTS, IDS)
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=name):
        everything(path)


def test_a_vcf_may_be_cut_anywhere_in_a_line(tmp_path):
    path = write_vcf(tmp_path / "g.vcf", CALLS[:2, :3], VARIANTS[:2], IDS[:3])
    content = path.read_bytes()
    for end in range(content.rindex(b"\n", 0, -1) + 2, content.rindex(b"\t") + 1):
        path.write_bytes(content[:end])
        with pytest.raises(InputError, match=r"g\.vcf"):
            everything(path)


def test_other_damage_is_named(bed, tmp_path):
    write_bed(tmp_path / "few.bed", CALLS[:, :20], VARIANTS, IDS[:20])
    with pytest.raises(InputError, match=r"few\.bed lacks the samples"):
        open_genotypes([bed, tmp_path / "few.bed"])
    with pytest.raises(InputError, match="run from 0 to 9"):
        sites = [["1", 6, "b", "A", "C", ".", "DS", "0", "9"]]
        open_genotypes(write_sites(tmp_path / "d.vcf", "xy", sites))
    bim = bed.with_suffix(".bim")
    bim.write_bytes(bim.read_bytes()[:-5])
    with pytest.raises(InputError, match="variant 2,100 is incomplete"):
        open_genotypes(bed)
    bim.unlink()
    with pytest.raises(InputError, match=r"needs g\.bim beside it"):
        open_genotypes(bed)
    with pytest.raises(InputError, match=r"Did you mean 'few\.bed'"):
        open_genotypes(tmp_path / "fe.bed")


@pytest.mark.parametrize(
    ("names", "autosomes"),
    [
        (["chr1", "chrX", "23", "MT", "scaf_9"], ["chr1", "scaf_9"]),
        (["01", "0X", "chrY_random", "NC_000023.11", "NC_000001.11"], ["01", "NC_000001.11"]),
        (["23", "29", "X"], ["23", "29"]),
    ],
)
def test_autosomes(tmp_path, names, autosomes):
    variants = VARIANTS[: len(names)].assign(chrom=names)
    path = write_bed(tmp_path / "g.bed", CALLS[: len(names)], variants, IDS)
    assert open_genotypes(path).autosomes == autosomes


def test_people_are_found_under_the_ids_that_plink_exports():
    exported = sample_frame(["a_1_a_1", "family_b", "c_c"], None, "")
    assert find_people(["c", "a_1", "d", "b", "c"], exported).tolist() == [2, 0, -1, 1, 2]
    assert find_people(["g_1"], sample_frame(["1", "1"], ["f", "g"], "")).tolist() == [1]


@pytest.mark.parametrize(
    "text",
    ["snp7\nsnp3\n", "snp3, snp7", '"ID"\r\n"snp3"\r\n\r\n"snp7"', "p\tSNP\n1\tsnp3\n2\tsnp7"],
)
def test_lists_of_variants(bed, tmp_path, text):
    (tmp_path / "list.txt").write_text(text)
    records, notes = listed_records(tmp_path / "list.txt", open_genotypes(bed))
    assert (records.tolist(), notes) == ([2, 6], [])


def test_a_linked_file_takes_the_lists_beside_the_link(bed, tmp_path):
    (tmp_path / "OWN.BED").symlink_to(bed)
    shutil.copy(bed.with_suffix(".bim"), tmp_path / "OWN.BIM")
    lines = [f"0 new{number} 0 0 0 -9\n" for number in range(30)]
    (tmp_path / "OWN.FAM").write_text("".join(["FID IID PAT MAT SEX PHENO\n", *lines]))
    assert open_genotypes(tmp_path / "OWN.BED").samples["id"][0] == "new0"
    assert_whole(tmp_path / "OWN.FAM")


def test_a_line_lost_from_a_list_is_noticed(bed, shared, tmp_path):
    for end in ("pgen", "psam", "pvar"):
        shutil.copyfile(shared(f"formats/plink2/example.{end}"), tmp_path / f"g.{end}")
    for path in (tmp_path / "g.fam", tmp_path / "g.psam"):
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(lines[:2] + lines[3:]))
    with pytest.raises(InputError, match="more people than the 29 of its"):
        open_genotypes(bed)  # 29 people take as many bytes as 30
    with pytest.raises(InputError, match="holds 500 samples, but the list beside it has 499"):
        open_genotypes(tmp_path / "g.pgen")


def test_a_folder_may_hold_pieces_empty_files_and_the_mens_y_but_no_repeat(tmp_path):
    for number, rows in enumerate((slice(50), slice(50, None)), 1):
        write_vcf(tmp_path / f"chr{number}.vcf", CALLS[rows], VARIANTS[rows], IDS)
    write_vcf(tmp_path / "Y.vcf", CALLS[:5, :9], VARIANTS[:5].assign(chrom="Y"), IDS[:9])
    write_sites(tmp_path / "chrM.vcf", IDS, [])
    (tmp_path / "._chr1.vcf").write_bytes(b"\0\5")
    assert_whole(tmp_path)
    assert [note.warning for note in open_genotypes(tmp_path).notes] == [True, True]
    write_vcf(tmp_path / "merged.vcf", CALLS, VARIANTS, IDS)
    with pytest.raises(InputError, match=r"merged\.vcf are also in .*chr2\.vcf"):
        open_genotypes(tmp_path)


def test_what_a_shell_makes_of_a_pattern():
    names = ["c1.bed", "c1.bim", "c1.log", "c2.bed", "c2.fam", "table.tsv", "metadata.tsv"]
    files, rest = leading_genotypes(list(map(Path, names)))
    assert [path.name for path in files + rest] == ["c1.bed", "c2.bed", *names[-2:]]
    assert leading_genotypes([Path("folder"), Path("t.tsv")]) == ([Path("folder")], [Path("t.tsv")])


@pytest.mark.parametrize(
    ("declared", "site", "expected"),
    [
        ("", [".", "GT:DS", "0/1:0.75", "1/1:1.5", "0/0:."], [0.75, 1.5, 0]),
        ("Integer", [".", "DS", "1", "2", "."], [1, 2, -1]),
        ("Float", [".", "GT:HDS", "0|1:0.25,0.5", "1:0.75", ".:."], [0.75, 1.5, -1]),
        ("Float", ["R2=0.5,0.7", "GT", "0/1", "1", "."], [1, 2, -1]),
    ],
)
def test_dosages_however_they_are_declared(tmp_path, declared, site, expected):
    path = write_sites(tmp_path / "g.vcf", "xyz", [["1", 5, "a", "A", "C", *site]])
    line = '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'
    path.write_text(path.read_text().replace(line, declared and line.replace("Float", declared)))
    assert everything(path)[1].tolist() == [expected]


def test_the_ids_of_a_bgen_file_and_of_its_sample_file(tmp_path):
    anonymous = [f"(anonymous_sample_{number})" for number in (1, 2)]
    for name, ids in (("chr1.bgen", anonymous), ("all.bgen", "yx")):
        write_bgen(tmp_path / name, CALLS[:3, :2], VARIANTS[:3], ids)
    (tmp_path / "all.sample").write_text("ID_1 ID_2 missing\n0 0 0\nx x 0\ny y 0\n")
    opened = open_genotypes(tmp_path / "chr1.bgen")
    assert (opened.samples["id"].tolist(), opened.inputs[1].name) == (["x", "y"], "all.sample")
    with pytest.raises(InputError, match="in another order"):
        open_genotypes(tmp_path / "all.bgen")


def test_leading_zeros_count_where_both_sides_have_them():
    known = sample_frame(["007", "08", "100"], None, "")
    assert find_people(["7", "8", "100"], known).tolist() == [0, 1, 2]
    assert find_people(["7", "08", "100"], known).tolist() == [-1, 1, 2]


def test_a_bim_file_lists_only_its_ids(tmp_path):
    numbered = VARIANTS.assign(variant=[str(number) for number in range(len(VARIANTS))])
    bed = write_bed(tmp_path / "all.bed", CALLS, numbered, IDS)
    write_bed(tmp_path / "some.bed", CALLS[5:7], numbered[5:7], IDS)
    records, notes = listed_records(tmp_path / "some.bim", open_genotypes(bed))
    assert (records.tolist(), notes) == ([5, 6], [])
