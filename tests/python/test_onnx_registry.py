"""Each operator that ONNX Runtime's CPU provider registers loads, or is documented as left out."""

import re
from collections import defaultdict

import onnx
from in_process import package
from onnx import helper
from onnxruntime.capi import _pybind_state as runtime

OLDEST_OPSET = 7  # of the default domain, in both engines


def registered_opsets():
    """For each domain and operator, the opsets at which one of its kernels starts."""
    found = defaultdict(set)
    for kernel in runtime.get_all_opkernel_def():
        first, last = kernel.version_range
        first = first if kernel.domain else max(first, OLDEST_OPSET)
        if kernel.provider == "CPUExecutionProvider" and first <= last:
            found[kernel.domain, kernel.op_name].add(first)
    return found


def has_importer(domain, name, opset):
    """A node with no inputs is at fault too, but an unknown operator is reported before that."""
    node = helper.make_node(name, [], ["y"], domain=domain)
    graph = helper.make_graph([node], "probe", [], [onnx.ValueInfoProto(name="y")])
    opsets = [helper.make_opsetid(*pair) for pair in ({"": 21} | {domain: opset}).items()]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    try:
        package().load(model.SerializeToString())
    except package().Error as error:
        return f"{name} node 'y'" in str(error)
    return True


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
