"""Tensors through the command, in every form that NumPy and ONNX write them."""

import ml_dtypes
import numpy as np
import onnx
import pytest
import small_models as models

TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]


@pytest.fixture
def echo(weftnn, tmp_path):
    """Passes a file through a model that changes nothing."""

    def run(dtype, shape, status=0):
        model = models.identity(tmp_path / "model.onnx", dtype, shape)
        result = weftnn("run", model, "-i", f"x={tmp_path}/x", "-o", tmp_path, status=status)
        return result.stderr if status else np.load(tmp_path / "output_0.npy")

    return run


def write(path, x, version=None):
    with open(path, "wb") as file:
        np.lib.format.write_array(file, x, version)


def sample(dtype, shape=(2, 3, 4)):
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind in "iu":
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype))
    return np.asarray(rng.normal(size=shape) > 0 if dtype == "?" else rng.normal(size=shape), dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_npy_in_any_order_endianness_and_version(echo, tmp_path, dtype):
    x = sample(dtype)
    for order, endian, version in ("C", "<", 1), ("F", "<", 2), ("C", ">", 3), ("F", ">", 1):
        write(tmp_path / "x", x.astype(x.dtype.newbyteorder(endian), order), (version, 0))
        np.testing.assert_array_equal(echo(dtype, x.shape), x, strict=True)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("raw", [True, False])
def test_tensor_proto(echo, tmp_path, dtype, raw):
    x = sample(dtype)
    code = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    tensor = onnx.helper.make_tensor("x", code, x.shape, x.tobytes() if raw else x, raw)
    (tmp_path / "x").write_bytes(tensor.SerializeToString())
    np.testing.assert_array_equal(echo(dtype, x.shape), x, strict=True)


@pytest.mark.parametrize("shape", [(), (0,), (5,), (3, 0, 2), (1, 2) * 4])
def test_written_files_are_what_numpy_writes(echo, tmp_path, shape):
    x = sample("f4", shape)
    write(tmp_path / "x", x)
    np.testing.assert_array_equal(echo("f4", shape), x, strict=True)
    assert ((tmp_path / "output_0.npy").stat().st_size - x.nbytes) % 64 == 0


@pytest.mark.parametrize(
    ("dtype", "stored"),
    [(ml_dtypes.bfloat16, "f4"), (ml_dtypes.int4, "i1"), (ml_dtypes.uint4, "u1")],
)
def test_types_that_numpy_lacks_are_widened(echo, tmp_path, dtype, stored):
    x = np.array([0, 7, 3 if stored == "u1" else -8], stored)
    (tmp_path / "x").write_bytes(onnx.numpy_helper.from_array(x.astype(dtype)).SerializeToString())
    np.testing.assert_array_equal(echo(dtype, [3]), x, strict=True)
    write(tmp_path / "x", x)
    np.testing.assert_array_equal(echo(dtype, [3]), x, strict=True)


@pytest.mark.parametrize(
    ("content", "signature", "offset"),
    [
        (b"mustard".rjust(255), b"ustar", 257),
        (b"ustar\0".rjust(255), b"ustar\0", 257),
        (b"..WAVEfmt", b"WAVEfmt", 8),
        (b"..WEBPVP8", b"WEBPVP8", 8),
    ],
    ids=["word", "tar", "wav", "webp"],
)
def test_data_that_looks_like_a_signature(echo, tmp_path, content, signature, offset):
    x = np.frombuffer(content, np.uint8)
    message = onnx.numpy_helper.from_array(x).SerializeToString()
    assert message.index(signature) == offset
    (tmp_path / "x").write_bytes(message)
    np.testing.assert_array_equal(echo("u1", x.shape), x)


@pytest.mark.parametrize("producer", ["ORTModule", "TFL3 converter"])
def test_a_producer_that_looks_like_a_signature(weftnn, tmp_path, producer):
    path = models.identity(tmp_path / "model.onnx", "f4", [2])
    model = onnx.load(path)
    model.producer_name = producer
    onnx.save(model, path)
    assert path.read_bytes().index(producer.encode()) == 4
    weftnn("run", path, "-i", "x=1,2", "-o", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), [1, 2])
    path.write_bytes(path.read_bytes()[:-10])
    assert "cut off" in weftnn("validate", path, status=1).stderr


def test_narrowing_never_wraps(echo, tmp_path):
    write(tmp_path / "x", np.int8([8]))
    assert "outside the range of int4" in echo(ml_dtypes.int4, [1], status=1)


def with_header(header):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + bytes(8)


def test_headers_of_other_writers(echo, tmp_path):
    (tmp_path / "x").write_bytes(
        with_header('{"shape":(1L,2L),"fortran_order":False,"descr":"f4"}')
    )
    np.testing.assert_array_equal(echo("f4", [1, 2]), [[0, 0]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (np.array(["a"]), "strings"),
        (np.array([None]), "pickled"),
        (np.array([1j]), "complex"),
        (np.zeros(1, "f4,i4"), "records"),
        (np.zeros((1,) * 13), "more than 12 axes"),
        (b"", "empty"),
        (b"1.0,2.0\n", '"1.0,2.0"'),
        (b"PK\3\4", ".npz"),
        ("1.0".encode("utf-16"), "UTF-16"),
        (b"x" * 257 + b"ustar\0", "tar archive"),
        (b"\x10\0\0\0TFL3", "TensorFlow Lite"),
        (b"\n<html>".ljust(62), "HTML page"),  # also a whole protobuf message
        (b"\x08\x02\x10\x01J\x08abcd", "ONNX tensor"),
        (b"\x93NUMPY\4\0\0\0", "version is 4.0"),
        (with_header("{'descr': '<f4', 'shape': (2,)}"), "fortran_order"),
        (with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-2,)}"), "a size"),
        (
            with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**40},)}}"),
            "cut off",
        ),
        (with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**70},)}}"), "a size"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_bad_files(echo, tmp_path, content, cause):
    path = tmp_path / "x"
    path.write_bytes(content) if isinstance(content, bytes) else write(path, content)
    assert cause in echo("f4", [2], status=1)


def test_npy_cut_off_anywhere(echo, tmp_path):
    write(tmp_path / "x", sample("f4", [2]))
    whole = (tmp_path / "x").read_bytes()
    for length in [*range(1, 12), 60, 127, 128, len(whole) - 1]:
        (tmp_path / "x").write_bytes(whole[:length])
        assert "cut off" in echo("f4", [2], status=1)
