"""Each operator that ONNX Runtime's CPU provider registers loads, or is documented as left out."""

import re

import pytest
from operators.registry import has_importer, registered_opsets


@pytest.mark.unsanitized
def test_every_operator_loads_or_is_named_as_left_out(root):
    section = (root / "docs/onnx.md").read_text().split("\n## Left out\n")[1].split("\n## ")[0]
    words, operators = set(re.findall(r"\w+(?:\.\w+)*", section)), registered_opsets()
    assert len(operators) > 250
    missing = {
        (domain, name)
        for (domain, name), opsets in operators.items()
        if not all(has_importer(domain, name, n) for n in opsets)
    }
    left_out_domains = words & {"com.microsoft.nchwc"}
    assert not sorted(
        f"{domain}.{name}"
        for domain, name in missing
        if name not in words and domain not in left_out_domains
    )
    rows = "".join(line for line in section.splitlines() if line.startswith("|"))
    listed = set(re.findall(r"\w+", rows))
    assert not listed & {name for _, name in operators.keys() - missing}, "these now load"
