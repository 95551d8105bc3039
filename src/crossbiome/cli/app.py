"""The ``crossbiome`` command. Each subcommand is imported only when it is called."""

import gc
import io
import logging
import os
import sys

from cyclopts import App, Parameter

from crossbiome import __version__
from crossbiome.data.errors import InputError

COMMANDS = {
    "demo": "Run the main job on simulated cohorts.",
    "inspect": "Show what was read, and what would spoil an analysis.",
    "evaluate": "Measure how well a model predicts, in cohorts that it has not seen.",
    "search": "Find the best pipeline of a grid, with a score corrected for the search.",
    "train": "Fit a model on all samples and save it.",
    "predict": "Score new samples with a saved model.",
    "correct": "Remove batch effects from a table.",
    "diversity": "Compare alpha and beta diversity, by cohort and pooled.",
    "differential": "Find biomarkers, by cohort and pooled.",
    "correlate": "Find links between the features of two tables.",
    "associate": "Test every feature against many covariates.",
    "ancestry": "Estimate admixture proportions and principal components from genotypes.",
    "gwas": "Test every genetic variant against every feature.",
    "longitudinal": "Find the features that drive a time series.",
    "profile": "Turn sequencing reads into feature tables.",
    "index": "Build a database for profile from your own genomes.",
    "simulate": "Make data with known truth.",
    "report": "Draw a saved result again.",
}

app = App(
    name="crossbiome",
    help="Will this microbiome model, biomarker or association hold in a cohort you have not seen?",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_none",
)
for position, (name, purpose) in enumerate(COMMANDS.items()):
    app.command(f"crossbiome.cli.option_help:{name}", name=name, help=purpose, sort_key=position)
app.register_install_completion_command(help="Set up tab completion in your shell.")


class _NoteFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        label = "Warning" if record.levelno >= logging.WARNING else "Note"
        return f"{label}: {record.getMessage()}"


def console() -> None:
    """The installed command."""
    # Imports make many objects and no garbage; searching them is a fifth of a small run.
    gc.set_threshold(200_000)
    # Commands give BLAS one thread, so the pool that it starts on loading would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Some libraries give the root logger a handler, which would print every note again.
    logging.getLogger("crossbiome").propagate = False
    for stream in (sys.stdout, sys.stderr):  # Windows redirects in cp1252, which lacks most letters
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        main()
    finally:
        gc.freeze()  # spares the last search, at exit


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Bad input ends with a message and exit status 1."""
    handler = logging.StreamHandler()
    handler.setFormatter(_NoteFormatter())
    log = logging.getLogger("crossbiome")
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        app(arguments)
    except BrokenPipeError:  # whoever read the output, such as head, has had enough
        sys.exit(141)
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    finally:
        log.removeHandler(handler)
