"""A Llama in ONNX Runtime's own operators, laid out as its GenAI model builder does it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

DOMAIN = "com.microsoft"


@dataclass
class Llama:
    weights: Mapping[str, np.ndarray]  # by the names that transformers gives them
    layers: int
    heads: int
    key_heads: int
    depth: int
    rope_theta: float = 10000
    epsilon: float = 1e-5
    positions: int = 2048


class Builder:
    def __init__(self, llama: Llama) -> None:
        self.llama = llama
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, op: str, *inputs: str, outputs: Sequence[str] = (), **fields: Any) -> str:
        """Gives the first output, which `outputs` follow."""
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name, *outputs], name, **fields))
        return name

    def weight(self, module: str) -> np.ndarray:
        return self.llama.weights[f"{module}.weight"]

    def project(self, x: str, *modules: str) -> str:
        return self.add("MatMul", x, self.constant(np.vstack([*map(self.weight, modules)]).T))

    def normalize_sum(self, x: str, addend: str, module: str) -> tuple[str, str]:
        """The normalised sum, and the sum."""
        normalized = self.add(
            "SkipSimplifiedLayerNormalization",
            *(x, addend, self.constant(self.weight(module))),
            outputs=["", "", f"{module}.sum"],
            domain=DOMAIN,
            epsilon=self.llama.epsilon,
        )
        return normalized, f"{module}.sum"

    def places(self) -> list[str]:
        """GroupQueryAttention's lengths and rotary tables."""
        llama, one = self.llama, np.array(1, np.int64)
        counts = self.add("ReduceSum", "attention_mask", self.constant(one[None]), keepdims=0)
        last = self.add("Sub", counts, self.constant(one[None]))
        total = self.add("Gather", self.add("Shape", "attention_mask"), self.constant(one))
        rates = llama.rope_theta ** -(np.arange(0, llama.depth, 2) / llama.depth)
        angles = np.outer(np.arange(llama.positions), rates)
        return [
            *(self.add("Cast", size, to=TensorProto.INT32) for size in (last, total)),
            *(self.constant(turn(angles).astype(np.float32)) for turn in (np.cos, np.sin)),
        ]

    def attend(self, x: str, layer: int, places: Sequence[str]) -> str:
        stem = f"model.layers.{layer}.self_attn"
        mixed = self.add(
            "GroupQueryAttention",
            *(self.project(x, *(f"{stem}.{part}_proj" for part in "qkv")), "", ""),
            *(f"past_key_values.{layer}.key", f"past_key_values.{layer}.value", *places),
            outputs=[f"present.{layer}.key", f"present.{layer}.value"],
            domain=DOMAIN,
            num_heads=self.llama.heads,
            kv_num_heads=self.llama.key_heads,
            do_rotary=1,
        )
        return self.project(mixed, f"{stem}.o_proj")

    def feed_forward(self, x: str, layer: int) -> str:
        stem = f"model.layers.{layer}.mlp"
        gate, up = self.project(x, f"{stem}.gate_proj"), self.project(x, f"{stem}.up_proj")
        gate = self.add("Mul", gate, self.add("Sigmoid", gate))
        return self.project(self.add("Mul", gate, up), f"{stem}.down_proj")

    def decode(self) -> None:
        places = self.places()
        norms = [f"model.layers.{k}.input_layernorm" for k in range(self.llama.layers)]
        stream = self.add("Gather", self.constant(self.weight("model.embed_tokens")), "input_ids")
        scale = self.constant(self.weight(norms[0]))
        x = self.add("SimplifiedLayerNormalization", stream, scale, epsilon=self.llama.epsilon)
        for layer, norm in enumerate([*norms[1:], "model.norm"]):
            between = f"model.layers.{layer}.post_attention_layernorm"
            x, stream = self.normalize_sum(stream, self.attend(x, layer, places), between)
            x, stream = self.normalize_sum(stream, self.feed_forward(x, layer), norm)
        self.project(x, "lm_head")
        self.nodes[-1].output[0] = "logits"


def grouped_decoder(llama: Llama) -> onnx.ModelProto:
    builder = Builder(llama)
    builder.decode()
    describe, real = helper.make_tensor_value_info, TensorProto.FLOAT
    slots = [f"{k}.{kind}" for k in range(llama.layers) for kind in ("key", "value")]
    inputs = [
        describe("input_ids", TensorProto.INT64, ["batch", "sequence"]),
        describe("attention_mask", TensorProto.INT64, ["batch", "total"]),
    ]
    outputs = [describe("logits", real, ["batch", "sequence", len(builder.weight("lm_head"))])]
    for ports, stem, length in (inputs, "past_key_values", "past"), (outputs, "present", "total"):
        shape: list[str | int] = ["batch", llama.key_heads, length, llama.depth]
        ports += [describe(f"{stem}.{slot}", real, shape) for slot in slots]
    graph = helper.make_graph(builder.nodes, "llama", inputs, outputs, builder.constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)
