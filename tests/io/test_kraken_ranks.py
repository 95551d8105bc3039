"""Reports of Debian's Kraken 2.1.2, whose top three levels have no letter in their rank codes."""

import pytest

from crossbiome import InputError, load_dataset


def report(path, *rows):
    """Each row is a code, a colon and an indented name."""
    lines = ["10\t5\t5\tU\t0\tunclassified", "90\t7\t0\t\t1\troot"]
    for number, row in enumerate(rows, 100):
        code, name = row.split(":")
        lines.append(f"90\t7\t0\t{code}\t{number}\t{name}")
    path.write_text("\n".join(lines) + "\n")
    return path


def warned(dataset):
    return sum("rank codes" in note.text for note in dataset.notes if note.warning)


@pytest.mark.parametrize(
    ("rows", "lineage"),
    [
        ([":  Bacteria", ":    A", "C:      B", "S:        C"], "k__Bacteria|p__A|c__B|s__C"),
        ([":  Life", ":    A", "C:      B", "S:        C"], "k__Life|p__A|c__B|s__C"),
        ([":  Viruses", ":    A", "F1:      B", "S:        C"], "k__Viruses|f__A|s__C"),
        ([":  Viruses", "1:    Riboviria", "D2:      B", "S:        C"], "k__Viruses|s__C"),
        ([":  Eukaryota", ":    Fungi", "P:      B", "S:        C"], "k__Eukaryota|p__B|s__C"),
        ([":  A", "1:    strain", "S2:      substrain"], "s__A"),
    ],
)
def test_ranks_are_restored_where_only_one_fits(tmp_path, rows, lineage):
    dataset = load_dataset(report(tmp_path / "a", *rows))
    assert dataset.taxonomy["lineage"].tolist() == [lineage]
    assert dataset.values.tolist() == [[7]] and not warned(dataset)


def test_a_prefix_gives_the_rank(tmp_path):
    dataset = load_dataset(report(tmp_path / "a", ":  d__Bacteria", ":    p__A"), level="phylum")
    assert dataset.values.tolist() == [[7]] and not warned(dataset)


def test_a_rank_that_cannot_be_told_is_a_warning_once_a_folder(tmp_path):
    report(tmp_path / "a.kreport", ":  Bacteria", "1:    A", "S:      B")
    for name in ("b.kreport", "c.kreport"):
        report(tmp_path / name, ":  Bacteria", ":    A", "S:      B")
    dataset = load_dataset(tmp_path)
    assert dataset.taxonomy["lineage"].tolist() == ["k__Bacteria|s__B"] and warned(dataset) == 1


def test_a_report_without_any_rank_is_refused(tmp_path):
    with pytest.raises(InputError, match="rank codes of its top three levels"):
        load_dataset(report(tmp_path / "a", ":  A", ":  B", ":  C"))
