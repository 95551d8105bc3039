"""``crossbiome gwas``."""

from pathlib import Path
from typing import Annotated, Unpack

from cyclopts import Parameter

from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.errors import InputError, listing
from crossbiome.scan_options import ScanOptions


def run(
    genotypes: Path,
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *more: Annotated[Path, Parameter(show=False)],
    out: Path = Path("results"),
    **options: Unpack[ScanOptions],
) -> None:
    """Test every genetic variant against every feature.

    Parameters
    ----------
    genotypes
        A .bed, .pgen, .vcf, .vcf.gz, .bcf or .bgen file. For one file a chromosome, their folder,
        or a pattern such as chr*.pgen.
    table
        The feature table, or a square matrix of distances between samples.
    metadata
        The sample sheet.
    out
        Folder for the tables, figures and report. After a kill, the same command resumes.
    """
    from crossbiome.commands.gwas.run import gwas
    from crossbiome.data.taxonomy import short_name
    from crossbiome.io.genotypes.paths import leading_genotypes

    files, rest = leading_genotypes([genotypes, *filter(None, [table, metadata]), *more])
    if len(rest) > 2:
        raise InputError(
            "Give GENOTYPES, TABLE and METADATA, in that order. After the genotypes come "
            f"{listing(map(str, rest))}. Put a pattern in quotes, such as 'chr*'."
        )
    result = gwas(files if files[1:] else files[0], *rest, out=out, **options)
    if len(loci := result.loci.head(10)):
        columns = ["variant", "chrom", "pos", "effect_allele", "eaf", "feature", "effect", "p"]
        print_table(loci[columns].assign(feature=loci["feature"].map(short_name)))
    print_result(result)
