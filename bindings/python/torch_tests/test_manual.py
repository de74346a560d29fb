"""The code of the README and the manual that needs torch."""

import re

import pytest
from torch_support import LOOPBACK, ROOT, finish, start


def program(page):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    return "\n".join(block for block in blocks if re.search(r"\btorch\.|import torch", block))


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if program(page)]


def test_the_pages_are_found():
    assert {"clusters", "pytorch"} <= {page.stem for page in PAGES}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, tmp_path):
    script = tmp_path / "example.py"
    script.write_text(program(page), "utf-8")
    finish(start(script, **LOOPBACK))
