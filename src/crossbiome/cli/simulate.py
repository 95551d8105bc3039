"""``crossbiome simulate``, with one subcommand for each kind of data."""

from cyclopts import App

_KINDS = {
    "cohorts": "Training cohorts and a test cohort whose disease features are known.",
    "genotypes": "Admixed genotypes, paired with abundances that some variants affect.",
    "series": "Time series whose response follows known features.",
    "reads": "FASTQ files of small communities, with an organism that is in no database.",
}

run = App(name="simulate")
for kind, purpose in _KINDS.items():
    run.command(f"crossbiome.cli.option_help:simulate_{kind}", name=kind, help=purpose)
