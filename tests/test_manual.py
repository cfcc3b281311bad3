"""The manual's code runs, its links lead somewhere, and it names every flag."""

import re
import subprocess
from pathlib import Path

import forked
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "ldamp_tf/weights/default.md"]
BLOCK = re.compile(r"(<!-- not run: .*? -->\n)?```(sh|python)\n(.*?)```", re.DOTALL)
SHORT_BUDGETS = {
    "ldamp-train": "--steps=1 --batch_size=2 --iterations=1",
    "asista-train": "--steps=1 --depth=1",
}


def blocks(page):
    return [(kind, code) for skipped, kind, code in BLOCK.findall(page.read_text()) if not skipped]


@pytest.mark.parametrize("page", sorted(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_code_runs(page, run, tmp_path):
    for kind, code in blocks(page):
        (tmp_path / "block.py").write_text(code)
        lines = code.replace("\\\n", "").splitlines() if kind == "sh" else ["python block.py"]
        for line in lines:
            short = SHORT_BUDGETS.get(line.split()[0], "")
            assert "doubtful" not in run(re.sub(r"--minutes=\S+", short, line)).stdout


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_and_paths_exist(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), anchor
    for path in re.findall(r"`((?:\w+_tf|trainers|tests|benchmarks)/[\w/.-]*)`", text):
        assert (ROOT / path).exists(), path


@pytest.mark.parametrize("name", forked.BINARIES)
def test_the_reference_names_every_flag(name, binary):
    flags = re.findall(r"^  (--\w+):", subprocess.getoutput(f"'{binary(name)}' --help"), re.M)
    named = re.findall(r"`(--\w+)", (ROOT / "docs" / "reference.md").read_text())
    assert flags and set(flags) <= set(named)
