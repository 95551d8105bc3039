"""Simulated reads through the real tools, and on into evaluate."""

import numpy as np
import pandas as pd

import crossbiome
from crossbiome.io.fasta import read_fasta
from crossbiome.io.files import InputFile
from tests.reads.support import require_tools


def words(genome, size=31):
    other = genome.translate(str.maketrans("ACGT", "TGCA"))[::-1]
    return {own[n : n + size] for own in (genome, other) for n in range(len(own) - size + 1)}


def test_two_cohorts_from_reads_to_a_stacked_model(tmp_path, monkeypatch):
    require_tools()
    simulated = crossbiome.simulate("reads", out=tmp_path)
    monkeypatch.chdir(tmp_path)
    databases = {
        kind: crossbiome.index(kind, "bacteria.fna", taxonomy="taxonomy.tsv").folder
        for kind in ("centrifuge", "kraken")
    }
    host = crossbiome.index("host", "host.fna").folder
    phages = crossbiome.index(
        "phages", "phages.fna", proteins="proteins.faa", taxonomy="taxonomy.tsv"
    )
    result = crossbiome.profile(
        "samples.tsv", **databases, host=host, phages=phages.folder, novel=True,
        hold_out="cohort2", out="out",
    )  # fmt: skip

    def true_reads(kind, by):
        rows = simulated.truth[simulated.truth["kind"] == kind]
        return rows.assign(family=rows["lineage"].str.partition("|g__")[0]).pivot_table(
            "reads", "sample_id", by, aggfunc="sum"
        )

    def table(name):
        return result.tables[name].set_index("sample_id")

    def correlation(name, truth):
        """Of shares, feature by feature, so that the means of the species cannot carry it."""
        found = table(name).filter(like="s__" if name in databases else "f__")
        assert set(found) == set(truth)
        found, truth = (own.div(own.sum(axis=1), axis=0) for own in (found, truth))
        return found.corrwith(truth).min()

    figures = {name: correlation(name, true_reads("known", "lineage")) for name in databases}
    figures["families"] = correlation("phage_family", true_reads("phage", "family"))
    assert min(figures.values()) >= 0.95

    lineages = simulated.truth.drop_duplicates("organism").set_index("organism")["lineage"]
    assert phages.genomes["lineage"].tolist() == lineages[phages.genomes["genome"]].tolist()

    # The hidden organism is one bin, made from the first cohort and counted in the second.
    name = "novel_without_cohort2"
    assert set(result.bin_sources["cohort"]) == {"cohort1"}
    ((_, genome),) = read_fasta(InputFile.at("hidden.fna"))
    contigs = [bases for _, bases in read_fasta(InputFile.at(f"out/{name}/bins.fna"))]
    hidden, binned = words(genome), set().union(*map(words, contigs))
    figures["complete"] = len(hidden & binned) / len(hidden)
    figures["pure"] = len(hidden & binned) / len(binned)
    assert figures["complete"] > 0.9 and figures["pure"] > 0.98
    (bin_name,) = result.bins["bin"]
    recovered = (table(name)[bin_name] / true_reads("hidden", "kind")["hidden"]).filter(like="c2_")
    figures |= {"least recovered": recovered.min(), "most recovered": recovered.max()}
    assert len(recovered) == 16 and recovered.between(0.9, 1).all()

    fates = table("accounting")
    assert (fates.loc[:, "low_quality":].sum(axis=1) == 4000).all()
    assert (fates.loc[:, "low_quality":] >= 0).all(axis=None)
    for kind in ("host", "phage", "known"):
        assert np.allclose(fates[kind], 0.98 * true_reads(kind, "kind")[kind], rtol=0.06)

    design = {"outcome": "diagnosis", "case": "case", "control": "control", "cohort": "cohort"}
    stacked = crossbiome.evaluate(
        manifest="out/novel_manifest.tsv", integrate="block:known,stack-avg", **design
    )
    assert set(stacked.predictions.dropna(subset="score")["sample_id"]) == set(recovered.index)
    auc = stacked.metrics.query("metric == 'auc' and test == 'cohort2'").set_index("pipeline")
    figures["known alone"] = auc["value"].filter(like="block:known").item()
    figures["stacked"] = auc["value"].filter(like="stack-avg").item()
    assert figures["stacked"] >= max(0.85, figures["known alone"] + 0.15)

    profilers = crossbiome.evaluate(
        manifest="out/manifest.tsv", integrate="block:centrifuge,block:kraken", **design
    )
    assert profilers.metrics["pipeline"].nunique() == 2
    print(pd.Series(figures).round(3).to_string())
