"""Strings, sequences, maps and optionals in the command, and in their files."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from runtime_oracle import check_both_paths, save_model, write_case
from value_cases import every_kind, parse, strings

WORDS = [["", "naïve 🙂"], ['a "b"\n', "zero\0byte"]]
ECHO = "g (string[a, b] x) => (string[a, b] y) { y = Identity (x) }"


def write(path, message):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(message.SerializeToString())


@pytest.fixture
def case(tmp_path):
    save_model(tmp_path, every_kind())
    messages = [
        numpy_helper.from_array(strings(["é", "b"])),
        numpy_helper.from_list([np.float32([1, 2]), np.float32([3])]),
        numpy_helper.from_optional(None),
        numpy_helper.from_dict({"b": np.float32(1), "a": np.float32(0.5)}),
        numpy_helper.from_dict({7: strings("x"), -1: strings("y")}),
    ]
    for k, message in enumerate(messages):
        write(tmp_path / f"test_data_set_0/input_{k}.pb", message)
        write(tmp_path / f"test_data_set_0/output_{k}.pb", message)
    rows = [{"yes": np.float32(k), "no": np.float32(k + 1)} for k in (1, 3)]
    write(tmp_path / "test_data_set_0/output_5.pb", numpy_helper.from_list(rows))
    return tmp_path


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, lambda x: x.astype(">U12"), np.char.encode, None]
)
def test_string_files(weftnn, tmp_path, form):
    model, path = save_model(tmp_path, parse(ECHO)), tmp_path / ("x.npy" if form else "x.pb")
    if form:
        np.save(path, form(np.array(WORDS)))
    else:
        write(path, numpy_helper.from_array(strings(WORDS)))
    weftnn("run", model, "-i", path, "-o", tmp_path)
    assert np.load(tmp_path / "output_0.npy").tolist() == WORDS
    shown = 'y: string [2, 2]\n  "" "naïve 🙂" "a \\"b\\"\\x0a" "zero\\x00byte"\n'
    assert weftnn("run", model, "-i", path).stdout == shown


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[b"a", b"\xff"]]), "string 1 is not valid UTF-8"),
        (np.array([["\ud800"]]), "string 0 is not valid UTF-8"),
        (strings([["a"]]), "astype(str)"),
    ],
)
def test_bad_string_files(weftnn, tmp_path, array, message):
    np.save(tmp_path / "x.npy", array)
    model = save_model(tmp_path, parse(ECHO))
    assert message in weftnn("run", model, "-i", tmp_path / "x.npy", status=1).stderr


def test_printing(weftnn, case):
    arguments = ["run", case / "model.onnx", "--inputs", case / "test_data_set_0"]
    shown = weftnn(*arguments).stdout
    assert (
        "b: a sequence of 2 tensors\n  0: float32 [2], min 1, max 2, mean 1.5\n    1 2\n" in shown
    )
    assert 'c: no value\nd: 1 map from 2 string keys to float32\n  {"a": 0.5, "b": 1}\n' in shown
    assert shown.endswith('  {"no": 2, "yes": 1}\n  {"no": 4, "yes": 3}\n')
    described = weftnn("inspect", case / "model.onnx").stdout
    assert "maybe: optional float32 [2]" in described
    assert "rows: sequence of maps from string to float32" in described


def test_saved_values_are_onnx_messages(weftnn, case):
    weftnn("run", case / "model.onnx", "--inputs", case / "test_data_set_0", "-o", case / "out")

    def read(kind, number):
        return kind.FromString((case / f"out/output_{number}.pb").read_bytes())

    assert [x.tolist() for x in numpy_helper.to_list(read(onnx.SequenceProto, 1))] == [[1, 2], [3]]
    assert numpy_helper.to_optional(read(onnx.OptionalProto, 2)) is None
    assert numpy_helper.to_dict(read(onnx.MapProto, 4)) == {-1: "y", 7: "x"}
    rows = numpy_helper.to_list(read(onnx.SequenceProto, 5))
    assert rows == [{b"yes": 1, b"no": 2}, {b"yes": 3, b"no": 4}]


@pytest.mark.parametrize(
    ("number", "wrong", "message"),
    [
        (0, numpy_helper.from_array(strings(["é", "c"])), 'at [1] found "b", expected "c"'),
        (1, numpy_helper.from_list([np.float32([1, 2]), np.float32([4])]), "item 1: 1 of 1"),
        (1, numpy_helper.from_list([np.float32([1, 2])]), "expected a sequence of 1 tensor"),
        (2, numpy_helper.from_optional(np.float32([1, 2])), "found no value, expected float32"),
        (3, numpy_helper.from_dict({"c": np.float32(1), "a": np.float32(0.5)}), "the keys: 1 of"),
        (5, numpy_helper.from_list([np.float32(1)]), "another kind of value"),
    ],
    ids=range(6),
)
def test_check(weftnn, case, number, wrong, message):
    weftnn("check", case)
    write(case / f"test_data_set_0/output_{number}.pb", wrong)
    assert message in weftnn("check", case, status=1).stdout


def test_top_names_classes_by_their_keys(weftnn, tmp_path):
    model = parse("""g () => (seq(map(string, float)) p) <float[1, 2] s = {0.25, 0.75}> {
        p = ai.onnx.ml.ZipMap <classlabels_strings = ["dog", "cat"]> (s)
    }""")
    assert '75.00%  "cat"' in weftnn("run", save_model(tmp_path, model), "--top", 1).stdout


def test_top_refuses_strings(weftnn, tmp_path):
    model = parse('g () => (string[1] y) <string[1] s = {"a"}> { y = Identity(s) }')
    report = weftnn("run", save_model(tmp_path, model), "--top", 2, status=1)
    assert "--top and --labels need scores, but output 'y' holds strings" in report.stderr


def test_the_viewer_shows_constant_strings(weftnn, tmp_path):
    model = parse("""g (string[1] x) => (string[1] y) <string[1] s = {"warp"}> {
        y = StringConcat(x, s)
    }""")
    weftnn("convert", save_model(tmp_path, model), tmp_path / "page.html")
    assert r"\"warp\"" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("how", [r'tokenexp = "(?i)[a-zé]+|\\pN{1,3}"', 'separators = [" ", ",+"]'])
def test_text_pipeline(weftnn, tmp_path, how):
    model = parse(f"""g (string[n] x) => (float[n, 3] y) {{
        lower = StringNormalizer <case_change_action = "LOWER", locale = "C.utf8"> (x)
        words = com.microsoft.Tokenizer <mark = 0, mincharnum = 1, pad_value = "#", {how}> (lower)
        y = TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 2,
            max_skip_count = 0, ngram_counts = [0, 2], ngram_indexes = [0, 1, 2],
            pool_strings = ["café", "a", "a", "café"]> (words)
    }}""")
    write_case(tmp_path, model, [[strings(["A CAFÉ, a café", ""])], [strings([""])]])
    check_both_paths(weftnn, tmp_path)


def test_a_model_that_is_written_as_read_keeps_its_denotations(weftnn, tmp_path):
    model = parse('g (string[n, 2] x) => (bool[n, 2] y) { y = RegexFullMatch <pattern = "a"> (x) }')
    batch, features = model.graph.input[0].type.tensor_type.shape.dim
    batch.denotation, features.denotation = "DATA_BATCH", "DATA_FEATURE"
    weftnn("convert", save_model(tmp_path, model), tmp_path / "copy.onnx", "--dim", "n=3")
    batch.dim_value = 3
    assert onnx.load(tmp_path / "copy.onnx").graph.input == model.graph.input
