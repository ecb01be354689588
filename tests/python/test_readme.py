"""The README's code is taken from examples that other tests run, and its links lead somewhere."""

import re

import pytest


@pytest.mark.parametrize(("language", "suffix"), [("c", "c"), ("python", "py"), ("js", "mjs")])
def test_code_comes_from_an_example(root, language, suffix):
    [block] = re.findall(rf"```{language}\n(.*?)```", (root / "README.md").read_text(), re.DOTALL)
    example = (root / "examples" / f"run_model.{suffix}").read_text()
    assert " ".join(block.split()) in " ".join(example.split())


def test_links_lead_to_files(root):
    for page in (*root.glob("*.md"), *(root / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
