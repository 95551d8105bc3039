"""``crossbiome ancestry``."""

from pathlib import Path
from typing import Annotated, Unpack

from cyclopts import Parameter

from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.old_options import RunOptions

_VARIANTS = Parameter(group="Choosing the variants")


def run(
    genotypes: str,
    metadata: Path | None = None,
    /,
    *,
    k: str | None = None,
    groups: str | None = None,
    id_column: str | None = None,
    metadata_sheet: str | None = None,
    project: Path | None = None,
    components: int | None = None,
    starts: int | None = None,
    relatives: str | None = None,
    unfiltered: Annotated[bool, _VARIANTS, Parameter(negative="")] = False,
    autosomes: Annotated[str | None, _VARIANTS] = None,
    keep_failed: Annotated[bool, _VARIANTS, Parameter(negative="")] = False,
    variants: Annotated[Path | None, _VARIANTS] = None,
    maf: Annotated[float | None, _VARIANTS] = None,
    max_missing: Annotated[float | None, _VARIANTS] = None,
    min_quality: Annotated[float | None, _VARIANTS] = None,
    r2: Annotated[float | None, _VARIANTS, Parameter(name="--r2")] = None,
    window: Annotated[int | None, _VARIANTS] = None,
    max_variants: Annotated[int | None, _VARIANTS] = None,
    out: Path = Path("results"),
    **options: Unpack[RunOptions],
) -> None:
    """Estimate admixture proportions and principal components from genotypes.

    proportions.tsv and components.tsv go into --covariate-file as they stand.

    Parameters
    ----------
    genotypes
        A PLINK 1, PLINK 2, VCF, BCF or BGEN file; or a folder or quoted pattern of one for each
        chromosome.
    metadata
        A sample sheet with the column of --groups.
    k
        The number of ancestries. From a list or range (3,5,7 or 2-8) it is chosen by
        cross-validation, and by default from 1 to 12.
    groups
        Metadata column of reference populations or self-reported groups, after which the
        ancestries are named. It may be empty for most samples.
    id_column
        Metadata column of genotype ids. By default, the one whose values match.
    metadata_sheet
        The workbook sheet that holds the metadata.
    project
        The folder of an earlier result. The samples are placed in its ancestries and components.
    components
        How many principal components to give (default 10).
    starts
        Fit this many times, from different starts, and keep the best (default 1).
    relatives
        project (default) fits one of each set of close relatives or duplicates, and projects the
        others. keep fits everybody.
    unfiltered
        Fit everybody at every autosomal variant, as ADMIXTURE and fastmixture do.
    autosomes
        The host, such as sheep or mouse, or its number of autosomes. Higher numbers stand for X, Y
        and MT. By default it is found from the file.
    keep_failed
        Also use the sites that failed in the FILTER column of a VCF or .pvar file.
    variants
        A file with the ids of the variants to choose from, such as another study's .bim.
    maf
        Least minor allele frequency (default 0.01).
    max_missing
        Largest share of samples without a call (default 0.1).
    min_quality
        Least imputation r², where the file states one (default 0.8).
    r2
        Prune variants whose squared correlation with a kept one exceeds this (default 0.2).
        1 turns pruning off, and is the default under 50 samples.
    window
        How many of the last kept variants each is compared with (default 50).
    max_variants
        Thin the pruned variants evenly to this many (default 50000).
    out
        Folder for the tables, figures and report.
    """
    from crossbiome.commands.ancestry.run import ancestry

    result = ancestry(
        genotypes, metadata, k=k, groups=groups, id_column=id_column, project=project,
        metadata_sheet=metadata_sheet, components=components, starts=starts, variants=variants,
        maf=maf, max_missing=max_missing, min_quality=min_quality, r2=r2, window=window,
        max_variants=max_variants, relatives=relatives, unfiltered=unfiltered, autosomes=autosomes,
        keep_failed=keep_failed, out=out, **options,
    )  # fmt: skip
    if "cross_validation" in result.tables:
        print_table(result.cross_validation.assign(error=lambda t: t.error.map("{:.5f}".format)))
    if "groups" in result.tables:
        print_table(result.groups.round(2))
    print_result(result)
