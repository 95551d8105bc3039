import pytest

from benchmarks import __main__ as runner
from benchmarks.page import NOT_RUN, sections_of

BENCHMARK = '''"""How {name} is timed."""
from benchmarks.harness import compared, print_table
print("chatter")
print_table("Jobs", [{{"job": "behind"}} | compared(2.0, 1.0), {{"job": "ahead"}} | compared(1.0, 1234.0)])
print_table("Bounds", [{{"size": 5, "command ratio": "over 1.5", "AUC": 0.7}}])
{end}
'''  # noqa: E501


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Benchmarks of our own, beside the real harness."""
    folder = tmp_path / "benchmarks"
    folder.mkdir()
    for name in ("__init__.py", "harness.py"):
        (folder / name).symlink_to(runner.ROOT / "benchmarks" / name)
    monkeypatch.setenv("PYTHONPATH", str(runner.ROOT))
    monkeypatch.setattr(runner, "ROOT", tmp_path)
    monkeypatch.setattr(runner, "PAGE", tmp_path / "performance.md")
    monkeypatch.setattr(runner, "BENCHMARKS", {"one": ("First", "py:pandas"), "two": ("Next", "")})

    def write(name, end=""):
        (folder / f"{name}.py").write_text(BENCHMARK.format(name=name, end=end))

    write("one")
    write("two")
    return write


def test_a_named_benchmark_fills_its_section_and_lists_its_shortfalls(write):
    runner.main(["one"])
    page = runner.PAGE.read_text()
    sections = sections_of(page)
    assert "How one is timed." in sections["one"]
    assert "pandas " in sections["one"]
    assert "| ahead | 1 | 1,234 | 1,234 |" in sections["one"]
    assert "chatter" not in page
    assert NOT_RUN in sections["two"]
    assert [line for line in page.splitlines() if line.startswith("| [")] == [
        "| [one](#first-one) | Jobs | job: behind | 0.5 |",
        "| [one](#first-one) | Bounds | size: 5 | command over 1.5 |",
    ]


def test_a_failure_keeps_its_old_section_and_stops_no_other(write):
    runner.main(["one"])
    before = sections_of(runner.PAGE.read_text())["one"]
    write("one", "print_table('Half', [{'a': 1}]); raise SystemExit(1)")
    with pytest.raises(SystemExit, match=r"unchanged: one$"):
        runner.main([])
    sections = sections_of(runner.PAGE.read_text())
    assert sections["one"] == before
    assert "### Jobs" in sections["two"]
