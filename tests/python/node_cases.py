"""The operator tests of the onnx package, which it keeps as code, in ONNX's test-data layout."""

import shutil
import warnings

import numpy as np
import onnx
from onnx import numpy_helper


def to_proto(value, declared):
    if isinstance(value, onnx.TensorProto):
        return value
    kind = declared.type.WhichOneof("value")
    if kind == "tensor_type":
        return numpy_helper.from_array(np.asarray(value), declared.name)
    convert = {
        "sequence_type": numpy_helper.from_list,
        "optional_type": numpy_helper.from_optional,
        "map_type": numpy_helper.from_dict,
    }
    return convert[kind](value, declared.name)


def write_case(case, folder):
    folder.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    graph = case.model.graph
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for stem, values, ports in (
            ("input", inputs, graph.input),
            ("output", outputs, graph.output),
        ):
            for k, value in enumerate(values):
                (data / f"{stem}_{k}.pb").write_bytes(to_proto(value, ports[k]).SerializeToString())


def write_node_cases(cache):
    """Gives their folder, which is made once for each version of onnx."""
    folder = cache / f"node-cases-{onnx.__version__}"
    if folder.exists():
        return folder
    from onnx.backend.test.loader import load_model_tests

    draft = folder.with_name(f"{folder.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        for case in load_model_tests(kind="node"):
            write_case(case, draft / case.name)
    return draft.rename(folder)
