"""The Python code of the README and the manual. That which needs torch is in `torch_tests`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


def program(page):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    return "\n".join(block for block in blocks if not re.search(r"\btorch\.|import torch", block))


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if program(page)]


def test_the_pages_are_found():
    assert {"README", "algorithms", "arrays", "clusters", "python"} <= {page.stem for page in PAGES}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, tmp_path):
    script = tmp_path / "example.py"
    script.write_text(program(page), "utf-8")
    subprocess.run([sys.executable, script], timeout=300, check=True)
