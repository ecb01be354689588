"""Inputs whose values are on the command line."""

import numpy as np
import onnx
import pytest
from runtime_oracle import parse


@pytest.fixture
def give(weftnn, tmp_path):
    def run(declared, argument, status=0):
        model = parse(f"g ({declared} ids) => ({declared} y) {{ y = Identity (ids) }}")
        onnx.save(model, tmp_path / "m.onnx")
        report = weftnn("run", "m.onnx", "-i", argument, "-o", "out", cwd=tmp_path, status=status)
        return report.stderr if status else np.load(tmp_path / "out/output_0.npy")

    return run


@pytest.mark.parametrize(
    ("declared", "argument", "expected"),
    [
        ("int64[batch, length]", "ids=101,7592", np.int64([[101, 7592]])),
        ("int64[n]", "ids=9007199254740993, -010", np.int64([9007199254740993, -10])),
        ("uint64[1]", "ids=18446744073709551615", np.uint64([2**64 - 1])),
        ("int32[n, 2]", "ids=[1, 2, 3, 4]", np.int32([[1, 2], [3, 4]])),
        ("uint8[a, b]", "ids=[[1, 2], [3, 4]]", np.uint8([[1, 2], [3, 4]])),
        ("float[1, 4]", "-.5,1e3,-inf,1e-999", np.float32([[-0.5, 1000, -np.inf, 0]])),
        ("int64[1, n]", "ids=101 7592", np.int64([[101, 7592]])),
        ("float[a, b]", "ids=[[ 1.  -2.5]\n [ 3.   4. ]]", np.float32([[1, -2.5], [3, 4]])),
        ("float16", "ids=0.25", np.float16(0.25)),
        ("bool[3]", "ids=True,false,1", np.bool_([1, 0, 1])),
        ("float[1, n]", "ids=[]", np.float32([[]])),
    ],
)
def test_values_take_the_inputs_type_and_shape(give, declared, argument, expected):
    np.testing.assert_array_equal(give(declared, argument), expected, strict=True)


@pytest.mark.parametrize(
    ("declared", "values", "cause"),
    [
        ("int64[n]", "1,2.5", "expected a whole number, found '2.5' at value 2"),
        ("int64[n]", "1,,2", "found ',' at value 2"),
        ("int64[n]", "1,", "found the end"),
        ("float[n]", "1,5 2,5", "expected ','"),
        ("int64[n]", "[1,2", "expected ',' or ']'"),
        ("int64[n]", "[1 2", "found the end"),
        ("int64[n]", "[1]2", "expected the end"),
        ("int64[n]", "9223372036854775808", "in the input's range"),
        ("uint64[n]", "-1", "in the input's range"),
        ("uint8[n]", "256", "outside the range of uint8"),
        ("bool[n]", "2", "outside the range of bool"),
        ("float16[n]", "1e5", "outside the range of float16"),
        ("float[3]", "1,2", "input 'ids', float32 [3]: found 2 values, expected 3"),
        ("float[n, 2]", "1,2,3", "expected a multiple of 2"),
        ("float[a, b]", "[[1],[2,3]]", "differ in length"),
        ("float[a, b]", "[[1],[2],]", "expected a value, found ']'"),
        ("float[1]", "", "-i ids= has nothing after '='"),
        ("float[a, b]", "[1,[]]", "equally deep"),
        ("float[a, b]", "[" * 99, "more than 16 deep"),
        ("string[1]", "5", "use a file"),
        ("float[1]", "1.npy", "1.npy"),
    ],
)
def test_bad_values(give, declared, values, cause):
    assert cause in give(declared, f"ids={values}", status=1)


def test_a_file_of_that_name_comes_first(give, tmp_path):
    with open(tmp_path / "7", "wb") as file:
        np.save(file, np.int64([3]))
    assert give("int64[1]", "ids=7").tolist() == [3]


def test_a_folder_of_that_name_does_not(give, tmp_path):
    (tmp_path / "16000").mkdir()
    assert give("int64[1]", "ids=16000").tolist() == [16000]


def test_nan_is_printed_without_a_sign(weftnn, tmp_path):
    onnx.save(parse("g (float[2] x) => (float[2] y) { y = Identity (x) }"), tmp_path / "m.onnx")
    printed = weftnn("run", tmp_path / "m.onnx", "-i", "x=-nan,nan").stdout
    assert printed == "y: float32 [2], min nan, max nan, mean nan, 2 NaN\n  nan nan\n"


def test_values_that_the_shell_has_split(weftnn):
    assert "quotes" in weftnn("run", "m.onnx", "-i", "ids=101,", "7592", status=2).stderr
