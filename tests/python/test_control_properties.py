"""Seeded random programs with nested control flow, and random recurrent layers."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from runtime_oracle import check_both_paths, parse, write_case

WIDTH = 3


class Program:
    """Every value is a float32 matrix of WIDTH columns and 1 to 7 rows.

    No statement amplifies rounding errors much, as loops would compound that.
    """

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.names = (f"v{k}" for k in itertools.count())

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def block(self, visible, depth):
        """Gives statements, and the name that the last one defines."""
        visible, lines = list(visible), []
        for _ in range(self.random.integers(1, 4)):
            kinds = [self.arithmetic, self.arithmetic, self.late_axis]
            if depth > 0:
                kinds += [self.branch, self.loop, self.scan, self.collect]
            out = next(self.names)
            lines.append(self.pick(kinds)(out, visible, depth - 1))
            visible.append(out)
        return "\n".join(lines), visible[-1]

    def arithmetic(self, out, visible, _depth):
        a, b = visible[-1], self.pick(visible)
        return self.pick(
            [
                f"{out} = Sin({a})",
                f"{out} = MatMul({a}, weight)",
                f"{out}_all = Concat<axis = 0>({b}, {a}) {out} = Slice({out}_all, zero, five)",
                f"{out}_mean = ReduceMean({b}, zero) {out} = Sub({a}, {out}_mean)",
                f"{out} = Slice({a}, zero, one)",
            ]
        )

    def late_axis(self, out, visible, _depth):
        return (
            f"{out}_most = ReduceMax({visible[-1]}, axis) {out} = Mean({visible[-1]}, {out}_most)"
        )

    def branch(self, out, visible, depth):
        condition = self.pick(
            [
                f"{out}_c = Identity(flag)",
                f"{out}_c = Equal(one, one)",
                f"{out}_rows = Shape<end = 1>({self.pick(visible)}) {out}_c = "
                f"Greater({out}_rows, one)",
            ]
        )
        (yes, a), (no, b) = self.block(visible, depth), self.block(visible, depth)
        return f"""{condition} {out} = If({out}_c) <then_branch = yes () => (float[] {a}) {{
        {yes} }},
            else_branch = no () => (float[] {b}) {{ {no} }}>"""

    def loop(self, out, visible, depth):
        body, result = self.block([*visible, f"{out}_in"], depth)
        limit, again = self.pick(
            [
                ("trips", f"Identity({out}_go)"),
                ("two", f"Identity({out}_go)"),
                ('""', f"Less({out}_i, trips)"),
            ]
        )
        return f"""{out} = Loop({limit}, always, {visible[-1]}) <body = body (int64 {out}_i,
        bool {out}_go,
            float[] {out}_in) => (bool {out}_again,
            float[] {result}) {{ {body} {out}_again = {again} }}>"""

    def scan(self, out, visible, depth):
        backwards, reversed_output = self.random.integers(2, size=2)
        return f"""{out}_last, {out}_columns = Scan(bias, {visible[-1]}) <num_scan_inputs = 1,
            scan_input_directions = [{backwards}], scan_output_directions = [{reversed_output}],
            scan_output_axes = [1], body = body (float[{WIDTH}] {out}_state,
            float[{WIDTH}] {out}_item)
            => (float[{WIDTH}] {out}_next, float[{WIDTH}] {out}_out) {{
              {out}_next = Mean({out}_item, {out}_state) {out}_row = Unsqueeze({out}_next, zero)
              {self.arithmetic(f"{out}_mixed", [*visible, f"{out}_row"], depth)}
              {out}_out = ReduceMax<keepdims = 0>({out}_mixed, zero) }}>
            {out} = Transpose({out}_columns)"""

    def collect(self, out, visible, depth):
        body, result = self.block([*visible, f"{out}_tail"], depth)
        return f"""{out}_first = SequenceConstruct({visible[-1]})
            {out}_all = Loop(trips, always, {out}_first) <body = body (int64 {out}_i, bool {out}_go,
              seq(float[]) {out}_in) => (bool {out}_again, seq(float[]) {out}_next) {{
              {out}_again = Identity({out}_go) {out}_tail = SequenceAt({out}_in, {out}_i) {body}
              {out}_next = SequenceInsert({out}_in, {result}) }}>
            {out}_rows = ConcatFromSequence<axis = 0>({out}_all)
            {out} = Slice({out}_rows, near_end, end)"""

    def model(self):
        body, result = self.block(["x"], depth=3)
        weight = ", ".join(f"{w:.3f}" for w in self.random.uniform(-0.6, 0.6, WIDTH * WIDTH))
        return parse(f"""main (float[n, {WIDTH}] x, bool flag, int64 trips,
        int64[1] axis) => (float[] {result})
            <float[{WIDTH}, {WIDTH}] weight = {{{weight}}}, float[{WIDTH}] bias = {{1, 0, -1}},
            int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] five = {{5}}, int64 two = {{2}},
            int64[1] near_end = {{-7}}, int64[1] end = {{1000}},
            bool always = {{1}}> {{ {body} }}""")

    def inputs(self):
        rows, flag, trips, axis = self.random.integers([1, 0, 0, 0], [4, 2, 4, 2])
        x = self.random.uniform(-1, 1, (rows, WIDTH)).astype(np.float32)
        return x, bool(flag), trips, [axis]


@pytest.mark.parametrize("count", [60, pytest.param(500, marks=pytest.mark.full)])
def test_random_programs(count, weftnn, tmp_path):
    for seed in range(count):
        program = Program(seed)
        write_case(tmp_path / f"seed{seed}", program.model(), [program.inputs() for _ in range(4)])
    check_both_paths(weftnn, tmp_path)


# For each operator: its gates, activations and states.
LAYERS = {"RNN": (1, 1, 1), "GRU": (3, 2, 1), "LSTM": (4, 3, 2)}
PARAMETERS = {
    "Relu": 0,
    "Sigmoid": 0,
    "Tanh": 0,
    "Softsign": 0,
    "LeakyRelu": 1,
    "Elu": 1,
    "HardSigmoid": 2,
    "ScaledTanh": 2,
    "Affine": 2,
}


def recurrent_attributes(random, kind, directions):
    attributes = {
        "direction": "bidirectional" if directions == 2 else random.choice(["forward", "reverse"])
    }
    if random.random() < 0.5:
        names = random.choice(list(PARAMETERS), LAYERS[kind][1] * directions).tolist()
        attributes["activations"] = names
        for key, least in (("activation_alpha", 1), ("activation_beta", 2)):
            # ONNX Runtime's RNN reads one of each for every activation, unlike its others.
            count = sum(PARAMETERS[name] >= least or kind == "RNN" for name in names)
            if count:
                attributes[key] = (
                    [random.uniform(0.2, 0.8)] * count
                    if kind == "RNN"
                    else random.uniform(0.2, 0.8, count).tolist()
                )
    if random.random() < 0.3:
        attributes["clip"] = 0.5
    if kind != "RNN":
        attributes["linear_before_reset" if kind == "GRU" else "input_forget"] = int(
            random.integers(2)
        )
    return attributes


def write_recurrent_case(folder, random, kind):
    gates, _, states = LAYERS[kind]
    directions, hidden, features = map(int, random.integers(1, [3, 20, 12]))

    def floats(*shape):
        return random.uniform(-0.5, 0.5, shape).astype(np.float32)

    weights = {
        "W": floats(directions, gates * hidden, features),
        "R": floats(directions, gates * hidden, hidden),
        "B": floats(directions, 2 * gates * hidden),
        "P": floats(directions, 3 * hidden),
    }
    operands = ["B", "lengths", "h", "c", "P"] if kind == "LSTM" else ["B", "lengths", "h"]
    operands = ["x", "W", "R", *(name if random.random() < 0.6 else "" for name in operands)]
    state = (TensorProto.FLOAT, [directions, "batch", hidden])
    ports = {
        "x": (TensorProto.FLOAT, ["steps", "batch", features]),
        "lengths": (TensorProto.INT32, ["batch"]),
        "h": state,
        "c": state,
    }
    inputs = [name for name in ports if name in operands]
    outputs = ["y", "last_h", "last_c"][: 1 + states]
    graph = helper.make_graph(
        [
            helper.make_node(
                kind,
                operands,
                outputs,
                hidden_size=hidden,
                **recurrent_attributes(random, kind, directions),
            )
        ],
        kind,
        [helper.make_tensor_value_info(name, *ports[name]) for name in inputs],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [
            numpy_helper.from_array(array, name)
            for name, array in weights.items()
            if name in operands
        ],
    )
    runs = []
    for steps, batch in random.integers(1, 6, (3, 2)):
        feed = {
            "x": floats(steps, batch, features),
            "lengths": random.integers(1, steps + 1, batch, np.int32),
            "h": floats(directions, batch, hidden),
            "c": floats(directions, batch, hidden),
        }
        runs.append([feed[name] for name in inputs])
    write_case(
        folder,
        helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 14)]),
        runs,
    )


@pytest.mark.parametrize("kind", LAYERS)
def test_random_recurrent_layers(kind, weftnn, tmp_path):
    for seed in range(40):
        write_recurrent_case(tmp_path / f"seed{seed}", np.random.default_rng(seed), kind)
    check_both_paths(weftnn, tmp_path)
