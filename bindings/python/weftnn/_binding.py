"""ONNX Runtime's IOBinding: inputs and outputs that stay with a session between runs."""

import copy
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from . import _native
from ._arrays import Array, refuse_name
from ._devices import find_device
from ._errors import InvalidArgument, Misuse
from ._values import OrtValue, OrtValueVector, checked_shape, element_name, expect_value, type_text

if TYPE_CHECKING:
    from ._native import Target
    from ._session import InferenceSession


def run_on_values(
    session: "InferenceSession",
    feed: dict[str, Any],
    names: tuple[str, ...],
    targets: "tuple[Target | None, ...]",
    stop: object,
) -> list[Any]:
    """For each output an OrtValue, or None if it was written to its target."""
    pool = session._pool
    outputs = _native.run(pool, names, feed, stop, targets)
    return [
        None
        if target is not None and output is target
        else OrtValue._from_output(output, session._output_infos[pool.outputs[name]])
        for name, output, target in zip(names, outputs, targets, strict=True)
    ]


def target_of(value: OrtValue, is_required: bool) -> "Target | None":
    if not is_required and (not value.is_tensor() or value._data_type == "string"):
        return None
    return value._data_type, value._tensor().shape, value._memory(), is_required


def value_at(device_type: str, element_type: Any, shape: Sequence[int], address: int) -> OrtValue:
    if device_type != "cpu":
        find_device(device_type)
        raise Misuse(
            f"weftnn binds only the host's memory, not that of a {device_type!r} device; bind "
            "tensors that are on the CPU, or use `run` (in Optimum, `use_io_binding=False`)"
        )
    return OrtValue._at(operator.index(address), element_name(element_type), checked_shape(shape))


class IOBinding:
    """Runs read the inputs and write the outputs in place. One thread may use it at a time."""

    def __init__(self, session: "InferenceSession") -> None:
        if not hasattr(session, "_pool"):
            raise Misuse(f"found a {type(session).__name__}, expected an InferenceSession")
        self._session = session
        self._feed: dict[str, Any] = {}
        self._outputs: dict[str, OrtValue] = {}  # in the order in which they were first bound
        self._targets: dict[str, Target | None] = {}

    def _check_name(self, kind: str, name: str, names: dict[str, int]) -> None:
        if name not in names:
            refuse_name(kind, name, names, Misuse)

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """The memory must stay valid for as long as runs use it."""
        self.bind_ortvalue_input(name, value_at(device_type, element_type, shape, buffer_ptr))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._check_name("input", name, self._session._pool.inputs)
        self._feed[name] = expect_value(ortvalue, f"input {name!r}")._fed

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """With no `buffer_ptr`, the next run makes the value. Later ones write to it again, for as
        long as its shape stays the same."""
        if buffer_ptr is None:
            find_device(device_type)
            indices = self._session._pool.outputs
            self._check_name("output", name, indices)
            info = self._session._output_infos[indices[name]]
            self._outputs[name] = OrtValue._of(None, info.data_type, type_text(info))
            self._targets[name] = None
        elif element_type is None or shape is None:
            raise Misuse(f"output {name!r} has a buffer_ptr, so it needs element_type and shape")
        else:
            self.bind_ortvalue_output(name, value_at(device_type, element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """A value that is also bound to an input is updated in place."""
        self._check_name("output", name, self._session._pool.outputs)
        if not expect_value(ortvalue, f"output {name!r}")._memory().flags.writeable:
            raise Misuse(f"output {name!r} is bound to a read-only array")
        self._targets[name], self._outputs[name] = target_of(ortvalue, True), ortvalue

    def _run(self, stop: object) -> None:
        if not self._outputs:
            raise Misuse("no output is bound")
        names, targets = tuple(self._targets), tuple(self._targets.values())
        try:
            values = run_on_values(self._session, self._feed, names, targets, stop)
        except InvalidArgument as error:
            raise Misuse(*error.args) from None
        for name, target, value in zip(names, targets, values, strict=True):
            if value is None:
                continue
            # The engine could not write there, since only the run told it the shape or presence.
            if target and (target[3] or (value.is_tensor() and target[1] == value._fed.shape)):
                self._outputs[name].update_inplace(value)
            else:
                self._outputs[name], self._targets[name] = value, target_of(value, False)

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs.values())

    def get_outputs_as_ortvaluevector(self) -> OrtValueVector:
        return OrtValueVector(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        """As `run` gives them."""
        values = self._outputs.values()
        return [v.numpy().copy() if v.is_tensor() else copy.deepcopy(v._fed) for v in values]

    def clear_binding_inputs(self) -> None:
        self._feed.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._targets.clear()

    def synchronize_inputs(self) -> None:
        """Has no effect: a run has finished with its memory when it returns."""

    synchronize_outputs = synchronize_inputs

    @property
    def _iobinding(self) -> Self:
        """ONNX Runtime wraps an inner object, which its clients reach for."""
        return self
