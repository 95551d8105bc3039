import shutil
import subprocess

import pandas as pd
import pytest

from tests.conftest import shared  # noqa: F401


@pytest.fixture
def run_r(tmp_path):
    """Runs R code on data frames: ``run_r(code, packages=["vegan"], x=frame)``.

    Each keyword is a data frame in R, with its row names. The code's last value comes back as one.
    """

    def run(code, packages=(), **frames):
        if shutil.which("Rscript") is None:
            pytest.skip("needs R")
        lines = [
            f"if (!suppressMessages(require({name}, quietly=TRUE))) quit(status=77)"
            for name in packages
        ]
        for name, frame in frames.items():
            pd.DataFrame(frame).to_csv(tmp_path / f"{name}.csv")
            lines.append(f'{name} <- read.csv("{name}.csv", row.names=1, check.names=FALSE)')
        lines.append(f'write.csv(as.data.frame(local({{\n{code}\n}})), "answer.csv")')
        (tmp_path / "script.R").write_text("\n".join(lines))
        done = subprocess.run(["Rscript", "script.R"], cwd=tmp_path, capture_output=True, text=True)
        if done.returncode == 77:
            pytest.skip(f"needs the R packages {', '.join(packages)}")
        assert done.returncode == 0, done.stderr
        return pd.read_csv(tmp_path / "answer.csv", index_col=0)

    return run
