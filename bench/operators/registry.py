"""Which operators both weftnn and ONNX Runtime's CPU provider have, by asking each."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import built
import onnx
from engines import onnxruntime_module
from onnx import helper

from operators.rows import DOMAINS, Operator, Row

OLDEST_OPSET = 7  # of the default domain, in both engines

NOT_CALLABLE = {  # in ONNX Runtime
    ("", "SwiGLU"),  # It expands to Swish, for which it then finds no kernel.
    ("com.microsoft", "SparseAttention"),  # Its outputs must be bound over its inputs.
}


def registered_opsets() -> dict[Operator, set[int]]:
    """For each operator, the opsets at which one of ONNX Runtime's kernels starts."""
    found = defaultdict(set)
    for kernel in onnxruntime_module().capi._pybind_state.get_all_opkernel_def():
        first, last = kernel.version_range
        first = first if kernel.domain else max(first, OLDEST_OPSET)
        if kernel.provider == "CPUExecutionProvider" and first <= last:
            found[kernel.domain, kernel.op_name].add(first)
    return found


def has_importer(domain: str, name: str, opset: int) -> bool:
    """A node with no inputs is at fault too, but an unknown operator is reported before that."""
    node = helper.make_node(name, [], ["y"], domain=domain)
    graph = helper.make_graph([node], "probe", [], [onnx.ValueInfoProto(name="y")])
    opsets = [helper.make_opsetid(*pair) for pair in ({"": 21} | {domain: opset}).items()]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    try:
        built.package().load(model.SerializeToString())
    except built.package().Error as error:
        return f"{name} node 'y'" in str(error)
    return True


def shared_operators() -> set[Operator]:
    """ONNX Runtime also runs an operator with no kernel, if ONNX defines it by others."""
    opsets = registered_opsets()
    newest = max(max(starts) for (domain, _), starts in opsets.items() if not domain)
    schemas: Iterable[Any] = onnx.defs.get_all_schemas_with_history()
    for schema in schemas:
        defined = schema.has_function or schema.has_context_dependent_function
        if defined and schema.since_version <= newest:
            opsets[schema.domain, schema.name].add(schema.since_version)
    return {
        (domain, name)
        for (domain, name), starts in opsets.items()
        if domain in DOMAINS.values() and has_importer(domain, name, max(starts))
    }


def without_a_case(rows: Iterable[Row]) -> list[str]:
    missing = shared_operators() - NOT_CALLABLE - {row.operator for row in rows}
    return sorted(".".join(filter(None, operator)) for operator in missing)
