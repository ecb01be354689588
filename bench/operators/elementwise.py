"""Cases of arithmetic, logic, activations, casts and random numbers."""

from collections.abc import Callable

import numpy as np
from cases import Tensor
from onnx import TensorProto, helper

from operators.data import IMAGE, f32, flags, image, integers, normal, octets, tokens, uniform
from operators.rows import Maker, Row, each, graph, node

HALF = 2e-3  # two steps of float16
ANY_INPUT = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish
    Identity IsInf IsNaN LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus
    Softsign Tanh ThresholdedRelu"""
ARITHMETIC, ORDER = "Add Sub Mul Div Max Min", "Equal Greater GreaterOrEqual Less LessOrEqual"


def within(low: float, high: float, dtype: str = "f4") -> Callable[[int], Maker]:
    return lambda n: node(uniform(low, high, n, *IMAGE, dtype=dtype))


def counts(n: int, dtype: str, high: int = 100) -> Tensor:
    return integers(1, high, n, *IMAGE, dtype=dtype)


def pair(dtype: str, **attributes: object) -> Callable[[int], Maker]:
    """The second operand is never 0, so it can divide."""

    def at_scale(n: int) -> Maker:
        if dtype[0] == "f":
            both = image(n, dtype), uniform(0.5, 2, n, *IMAGE, dtype=dtype)
        else:
            both = counts(n, dtype, min(np.iinfo(dtype).max, 30000)), counts(n, dtype)
        return node(*both, fed=(0, 1), outputs=1, dynamic=False, **attributes)

    return at_scale


def cast(source: str, target: str) -> Row:
    to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
    return Row(
        f"Cast {source} to {target}",
        lambda n: node(uniform(0, 200, n, *IMAGE, dtype=source), to=to),
    )


def shift(dtype: str, direction: str) -> Row:
    return Row(
        f"BitShift {dtype} {direction.lower()}",
        lambda n: node(counts(n, dtype), counts(n, dtype, 8), fed=2, direction=direction),
    )


ROWS = [
    *each(ANY_INPUT, lambda n: node(image(n))),
    *each("Acos Asin Atanh Tan", within(-0.95, 0.95)),
    *each("Acosh Log Reciprocal Sqrt", within(1, 50)),
    *each("Abs Exp Log Neg Reciprocal Relu Sigmoid Sin Sqrt Tanh", within(0.1, 4, "f8"), "float64"),
    *each("Relu Sigmoid Tanh", within(-4, 4, "f2"), "float16", tolerance=HALF),
    *each("Abs Neg Sign", lambda n: node(counts(n, "i8") - 50), "int64"),
    Row("Gelu tanh", lambda n: node(image(n), approximate="tanh")),
    Row("Swish", lambda n: node(image(n)), opset=24),
    Row("PRelu", lambda n: node(image(n), normal(64, 1, 1))),
    Row("Clip", lambda n: node(image(n), f32(0), f32(6))),
    Row("Clip int64", lambda n: node(counts(n, "i8"), 10, 90)),
    *each(
        "Affine ParametricSoftplus ScaledTanh",
        lambda n: node(image(n), alpha=0.5, beta=2.0),
        opset=9,
    ),
    Row("Scale", lambda n: node(image(n), scale=0.5), opset=9),
    Row(
        "ImageScaler",
        lambda n: node(normal(n, 3, 224, 224), scale=0.5, bias=[1.0, 2.0, 3.0]),
        opset=9,
    ),
    *each(f"{ARITHMETIC} {ORDER}", pair("f4")),
    *each(f"{ARITHMETIC} Less", pair("f8"), "float64"),
    *each("Add Mul", pair("f2"), "float16", tolerance=HALF),
    *each(f"{ARITHMETIC} Mod Equal Less", pair("i8"), "int64"),
    *each("Add Mul Div Mod Equal", pair("i4"), "int32"),
    *each("Add Max", pair("u1"), "uint8"),
    Row("Mod float", pair("f4", fmod=1)),
    *each("Add Mul", lambda n: node(image(n), normal(64, 1, 1)), "by channel"),
    *each("Add Div", lambda n: node(tokens(n), uniform(1, 2, n, 128, 1), fed=2), "by row"),
    Row("Sub outer", lambda n: node(normal(n * 1000, 1, 2), normal(1, 100, 2), fed=2)),
    *each("Div Mod", lambda n: node(counts(n, "i8", 30000), 80), "int64 by a constant"),
    *each("Sum Mean", lambda n: node(image(n), image(n), image(n), fed=3)),
    Row("Pow square", lambda n: node(image(n), f32(2))),
    Row("Pow fraction", lambda n: node(uniform(0.1, 4, n, *IMAGE), f32(0.3))),
    Row("Pow tensors", lambda n: node(uniform(0.1, 4, n, *IMAGE), image(n), fed=2)),
    Row("Pow float64", lambda n: node(image(n, "f8"), 2.0)),
    Row("Pow int64", lambda n: node(counts(n, "i8"), 2)),
    *each("And Or Xor", lambda n: node(flags(n, *IMAGE), flags(n, *IMAGE), fed=2)),
    Row("Not", lambda n: node(flags(n, *IMAGE))),
    Row("Where", lambda n: node(flags(n, *IMAGE), image(n), image(n), fed=3)),
    Row(
        "Where mask",
        lambda n: node(flags(n, 1, 128, 128), normal(n, 12, 128, 128), f32(-1e4), fed=2),
    ),
    Row("Where int64", lambda n: node(flags(n, *IMAGE), counts(n, "i8"), counts(n, "i8"), fed=3)),
    *each("BitwiseAnd BitwiseOr BitwiseXor", pair("i4"), "int32"),
    *each("BitwiseAnd BitwiseXor", pair("i8"), "int64"),
    Row("BitwiseAnd uint8", pair("u1")),
    Row("BitwiseNot int32", lambda n: node(counts(n, "i4"))),
    *(shift("uint8", "RIGHT"), shift("uint32", "LEFT"), shift("uint64", "RIGHT")),
    *(cast("float32", to) for to in ("float16", "float64", "int32", "int64", "uint8", "bool")),
    *(cast(source, "float32") for source in ("float16", "float64", "int64", "uint8", "bool")),
    *(cast("int64", "int32"), cast("int32", "int64"), cast("int64", "bool")),
    Row("CastLike", lambda n: node(octets(n, *IMAGE), f32(0))),
    Row("BitCast", lambda n: node(image(n), to=TensorProto.INT32), opset=26),
    Row(
        "Constant",
        lambda n: graph("y", "k = Constant<value_float = 2.0>() y = Mul(x, k)", x=image(n)),
    ),
    *each("MemcpyFromHost MemcpyToHost", lambda n: node(image(n))),
    Row("Dropout", lambda n: node(image(n))),
    Row("Dropout training", lambda n: node(uniform(1, 2, n, *IMAGE), f32(0.1), True), random=True),
    *each(
        "RandomNormal RandomUniform",
        lambda n: node(fed=0, shape=[n, *IMAGE]),
        opset=21,
        random=True,
    ),
    *each("RandomNormalLike RandomUniformLike Bernoulli", within(0, 1), opset=21, random=True),
    Row("Multinomial", lambda n: node(normal(n, 32000), sample_size=4096), opset=21, random=True),
    Row("Multinomial one draw", lambda n: node(normal(n * 4096, 18)), opset=21, random=True),
]
