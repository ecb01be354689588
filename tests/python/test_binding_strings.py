"""The operators on strings, against ONNX Runtime."""

import random

import numpy as np
import onnx
import onnxruntime
import pytest
import weftnn
from onnx import helper
from operator_cases import by_runtime, declare, make_model
from value_cases import assert_same, parse, session_of, strings

onnxruntime.set_default_logger_severity(4)

LETTERS = "aaabbcAkKs1_ ,.-\néÉσςΣK日🙂"  # noqa: RUF001
ATOMS = r"""a b c k s é Σ 日 . \. \w \W \d \s \S \b \B ^ $ \A \z [a-c] [^ab] [\d_é-ÿ] [^\W1]
    []a] [a-] [[:upper:]] [[:^alpha:]] [[:punct:]] \pL \p{Lu} \PL \p{^Ll} \x61 \x{1F642} \141
    \n \Qa.\E { (?i) (?s) (?m) (?-i)""".split()  # noqa: SIM905
REPEATS = ["", "", "", "", "*", "+", "+", "?", "+?", "{2}", "{0,2}", "{1,3}", "{2,}", "{0}"]


def one_node(op, *operands, outputs=1, **attributes):
    feed = {f"x{k}": x for k, x in enumerate(operands)}
    names = [f"y{k}" for k in range(outputs)]
    domain = "com.microsoft" if op == "Tokenizer" else ""
    node = helper.make_node(op, list(feed), names, "it", domain=domain, **attributes)
    inputs = [
        declare(name, x, dynamic=op not in ("StringNormalizer", "ScatterND"))
        for name, x in feed.items()
    ]
    return make_model([node], inputs, names), feed


def run(op, *operands, **attributes):
    model, feed = one_node(op, *operands, **attributes)
    return session_of(model).run(None, feed)


def check(op, *operands, **attributes):
    model, feed = one_node(op, *operands, **attributes)
    try:
        assert_same(session_of(model).run(None, feed), by_runtime(model, feed))
    except (AssertionError, weftnn.Error) as error:
        error.add_note(f"{op} {attributes} on {operands}")
        raise


def texts(rng, *shape, longest=12, letters=LETTERS):
    items = ["".join(rng.choices(letters, k=rng.randint(0, longest))) for _ in np.ndindex(shape)]
    return strings(items).reshape(shape)


def pattern(rng, depth=2):
    def atom():
        if depth and rng.random() < 0.25:
            return rng.choice(["(", "(?:", "(?i:"]) + pattern(rng, depth - 1) + ")"
        return rng.choice(ATOMS)

    def repeated(text):
        return text if text in ATOMS[-5:] else text + rng.choice(REPEATS)

    choices = range(rng.choice([1, 1, 2, 3]))
    return "|".join("".join(repeated(atom()) for _ in range(rng.randint(1, 3))) for _ in choices)


def test_regex_full_match():
    rng = random.Random(1)
    x = texts(rng, 20, 30, longest=3)
    for _ in range(300):
        check("RegexFullMatch", x, pattern=pattern(rng))


def test_regex_full_match_on_longer_ascii():
    rng = random.Random(3)
    x = texts(rng, 400, longest=12, letters="ab")
    many_states, many_instructions = "[ab]*a[ab]{7}", "(a?){300}b*"
    for text in many_states, many_instructions, "^(a|b$)+", "a*^b+", "(ab?)*$a?", "(a+b)*\\z":
        check("RegexFullMatch", x, pattern=text)


def test_integers_at_their_limits_as_strings():
    for kind in np.int8, np.int64, np.uint64:
        x = np.array([np.iinfo(kind).min, 0, 10, np.iinfo(kind).max], kind)
        assert run("Cast", x, to=8)[0].tolist() == list(map(str, x))


@pytest.mark.parametrize(
    "bad",
    r"( ) [a a** * \1 \q a{2,1} a{1001} (?=a) (?<!a) (?u)a [b-a] \p{Klingon} \x{110000}".split(),  # noqa: SIM905
)
def test_bad_patterns(bad):
    with pytest.raises(weftnn.Error, match=r"RegexFullMatch node 'it': the pattern '.*': it has"):
        run("RegexFullMatch", strings(["a"]), pattern=bad)


def test_a_pattern_that_would_backtrack_for_ever():
    found = run("RegexFullMatch", strings(["a" * 5000, "a" * 5000 + "b"]), pattern="(a*)*(a|aa)+b")
    assert found[0].tolist() == [False, True]


def test_tokenizer():
    rng = random.Random(2)
    separators = [" ", r"\.", ",", "-", "a+", r"\s+", "^b", "é|日", "x*", "bb|b"]
    for number in range(300):
        x = texts(rng, *rng.choice([(5,), (2, 3)]), longest=rng.choice([1, 20]))
        settings = {"mark": rng.randint(0, 1), "mincharnum": rng.randint(1, 2), "pad_value": "é#"}
        if number % 3:
            # RE2 also finds \B between the bytes of one character.
            settings["tokenexp"] = "(" + pattern(rng).replace(r"\B", "a") + ")"
        else:
            settings["separators"] = rng.sample(separators, rng.randint(1, 3))
        check("Tokenizer", x, **settings)
    for characters in ({"tokenexp": "."}, {"separators": [""]}):
        check("Tokenizer", texts(rng, 4), mark=1, mincharnum=1, pad_value="", **characters)


def test_string_split_and_concat():
    rng = random.Random(3)
    for _ in range(100):
        x = texts(rng, *rng.choice([(), (0,), (4,), (2, 3)]), letters="aé  ,,\t")
        settings = {
            "delimiter": rng.choice(["", " ", ",", ",,", "é"]),
            "maxsplit": rng.randint(-1, 2),
        }
        check(
            "StringSplit", x, outputs=2, **{k: v for k, v in settings.items() if rng.random() < 0.8}
        )
    check("StringConcat", texts(rng, 2, 1), texts(rng, 3))
    check("Unique", texts(rng, 30, longest=1), outputs=4)
    check("ScatterElements", texts(rng, 4), np.array([3, 0]), texts(rng, 2))
    check("ScatterND", texts(rng, 4), np.array([[3], [0]]), texts(rng, 2))
    check("Equal", texts(rng, 9, 1, longest=1), texts(rng, 9, longest=1))


@pytest.mark.parametrize("locale", ["C", "C.utf8"])
def test_string_normalizer(locale):
    rng = random.Random(4)
    for _ in range(60):
        x = texts(rng, *rng.choice([(1,), (6,), (1, 6)]), longest=1, letters="aAéÉσςΣ")  # noqa: RUF001
        settings = {"case_change_action": rng.choice(["NONE", "LOWER", "UPPER"]), "locale": locale}
        if rng.random() < 0.7:
            settings["stopwords"] = rng.sample(["a", "A", "É", "σ", "Σ"], 2)  # noqa: RUF001
        check("StringNormalizer", x, is_case_sensitive=rng.randint(0, 1), **settings)


def test_cases_need_no_locale():
    x = strings(["".join(map(chr, range(1, 0x2C00)))])
    for action in ("LOWER", "UPPER"):
        expected = by_runtime(
            *one_node("StringNormalizer", x, case_change_action=action, locale="C.utf8")
        )
        assert_same(run("StringNormalizer", x, case_change_action=action), expected)
    found = run("StringNormalizer", strings(["Ii"]), case_change_action="LOWER", locale="tr_TR")
    assert found[0].tolist() == ["\N{LATIN SMALL LETTER DOTLESS I}i"]


def test_tf_idf():
    rng = random.Random(5)
    for _ in range(100):
        grams = [sorted({tuple(rng.choices(range(4), k=n)) for _ in range(5)}) for n in (1, 2, 3)]
        count, pool = sum(map(len, grams)), [t for group in grams for gram in group for t in gram]
        shortest, longest = sorted(rng.choices([1, 2, 3], k=2))
        settings = {
            "mode": rng.choice(["TF", "IDF", "TFIDF"]),
            "min_gram_length": shortest,
            "max_gram_length": longest,
            "max_skip_count": rng.randint(0, 2),
            "ngram_counts": [0, len(grams[0]), len(grams[0]) + 2 * len(grams[1])],
            "ngram_indexes": rng.sample(range(count), count),
        }
        if rng.random() < 0.5:
            settings["weights"] = [rng.randint(1, 9) / 4 for _ in range(count)]
        if settings["mode"] != "IDF" and rng.random() < 0.3:
            settings["ngram_indexes"] = rng.choices(range(5), k=count)
        shape = rng.choice([(1,), (12,), (3, 9), (2, 0)])
        x = np.array([rng.randrange(5) for _ in np.ndindex(shape)], np.int32).reshape(shape)
        check("TfIdfVectorizer", x, pool_int64s=pool, **settings)
        words = strings([*map(str, x.flat)]).reshape(shape)
        check("TfIdfVectorizer", words, pool_strings=[*map(str, pool)], **settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ngram_indexes": [0]}, "ngram_indexes has 1 items, expected 2"),
        ({"ngram_indexes": [0, -1]}, "ngram_indexes holds -1"),
        ({"ngram_counts": [0, 1]}, "does not fit a pool of 2"),
        ({"pool_strings": ["a", "a"]}, "1-gram 1 is in the pool twice"),
        ({"pool_strings": [b"a", b"\xc0\x80"]}, "'pool_strings': string 1 is not valid UTF-8"),
        ({"weights": [1.0]}, "weights has 1 items, expected 2"),
    ],
)
def test_bad_tf_idf(change, message):
    lengths = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
    pool = {"ngram_counts": [0], "ngram_indexes": [0, 1], "pool_strings": ["a", "b"]}
    with pytest.raises(weftnn.Error, match=f"node 'it'.*{message}"):
        run("TfIdfVectorizer", strings(["a"]), mode="IDF", **lengths, **pool | change)


def test_conversion(tmp_path):
    pool = {"pool_int64s": [5, 6, 5, 6], "ngram_counts": [0, 2], "ngram_indexes": [2, 0, 1]}
    lengths = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 1}
    model, feed = one_node(
        "TfIdfVectorizer", np.array([[5, 5, 6, 7]]), mode="TF", **pool, **lengths
    )
    weftnn.convert(model.SerializeToString(), tmp_path / "counts.onnx")
    assert_same(by_runtime(onnx.load(tmp_path / "counts.onnx"), feed), by_runtime(model, feed))
    for text, message in [
        (
            "g (string[1] x) => (string[1] y) { y = Identity (x) }",
            "input 'x' is a tensor of strings",
        ),
        (
            "g (float[1] x) => (seq(float) y) { y = SequenceConstruct (x) }",
            "output 'y' is a sequence",
        ),
        ("g (float[1] x) => (float[1] y) { s = Cast <to = 8> (x) y = Cast <to = 1> (s) }", "'s'"),
    ]:
        with pytest.raises(weftnn.NotSupportedError, match=message):
            weftnn.convert(parse(text).SerializeToString(), tmp_path / "refused.webnn")
        weftnn.convert(parse(text).SerializeToString(), tmp_path / "drawn.html")
    model, _ = one_node("StringSplit", strings(["a"]), outputs=2)
    weftnn.convert(model.SerializeToString(), tmp_path / "kept.onnx")
    assert onnx.load(tmp_path / "kept.onnx") == model


def test_strings_survive_conversion(tmp_path):
    model = parse("""g (string[n] x, int64[n] k) => (string[n] y, bool[n] same, float[n] z) {
        digits = Cast <to = 8> (k)
        y = StringConcat (x, digits)
        same = Equal (x, digits)
        z = Cast <to = 1> (y)
    }""")
    feed = {"x": strings(["1.", "7"]), "k": np.array([5, 7])}
    weftnn.convert(model.SerializeToString(), tmp_path / "again.onnx")
    assert_same(by_runtime(onnx.load(tmp_path / "again.onnx"), feed), by_runtime(model, feed))


def test_casts():
    reals = np.array([0.1, -0.0, 1e10, 1 / 3, 1e-7, np.nan, np.inf, -np.inf, 12345678.9])
    for dtype in ("float32", "float64", "bool"):
        check("Cast", reals.astype(dtype), to=onnx.TensorProto.STRING)
    for dtype in ("int8", "uint8", "int64", "uint64"):
        check("Cast", np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype), to=8)
    for to in (1, 10, 11):
        check("Cast", strings(["1.5", " -2e3x", ".5", "+INF", "-inf", "NaN", "0x10"]), to=to)
    for to in (2, 6, 7, 9, 13):
        check("Cast", strings(["0", "1.9", " -3", "+300", "9007199254740993"]), to=to)
    for bad, to in (("", 1), ("x", 7), ("1e999", 11), ("9" * 20, 7)):
        with pytest.raises(weftnn.Error, match=f"'it': string 0 is '{bad}', expected a number"):
            run("Cast", strings([bad]), to=to)


@pytest.mark.parametrize("op", ["Add", "Less", "Max", "MatMul", "Reshape", "Gather", "Pow"])
def test_strings_are_no_numbers(op):
    with pytest.raises(weftnn.Error, match="string"):
        run(op, strings(["1"]), strings(["2"]))


def test_invalid_constant():
    model = parse('g () => (string[1] y) <string[1] c = {"x"}> { y = Identity (c) }')
    model.graph.initializer[0].string_data[0] = b"a\xed\xa0\x80"
    with pytest.raises(
        weftnn.Error, match="'c': string 0 is not valid UTF-8: it has 0xED at byte 1"
    ):
        session_of(model)


def test_strings_in_control_flow():
    model = parse("""g (string x, int64 n, bool c) => (string y, string[?] all) {
        y, all = Loop (n, "", x) <body = b (int64 i, bool go, string s)
                                           => (bool on, string t, string u) {
            on = Identity (go)
            digit = Cast <to = 8> (i)
            t = If (c) <then_branch = p () => (string r) { r = StringConcat (s, digit) },
                        else_branch = q () => (string r) { r = Constant <value_string = "no"> () }>
            u = Identity (t)
        }>
    }""")
    session = session_of(model)
    for chosen, expected in ((True, ["é0", "é01", "é012"]), (False, ["no"] * 3)):
        found = session.run(None, {"x": "é", "n": 3, "c": chosen})
        assert_same(found, [strings(expected[-1]), strings(expected)])


@pytest.mark.parametrize(
    "call",
    ["Clip(x, s)", "Clip(x, , s)", "Pad(x, pads, s)", "NonZero(v)", "Compress(x, v)",
     "Gather(x, v)", "Reshape(x, v)", "Tile(x, v)", "Range(s, s, s)", "CumSum(x, s)", "Pow(x, s)",
     "Div(x, s)", "Resize(x, , v)", "Slice(x, v, v)", "OneHot(x, s, pads)", "ConstantOfShape(v)"],
)  # fmt: skip
def test_constant_strings_are_no_numbers(call):
    model = parse(f"""g (int64[2] x) => (int64[] y)
        <string s = {{"1"}}, string[1] v = {{"1"}}, int64[2] pads = {{1, 1}}> {{ y = {call} }}""")
    model.graph.output[0].ClearField("type")
    with pytest.raises(weftnn.Error, match="string"):
        session_of(model)


def test_a_short_scan_is_padded_with_empty_strings():
    model = parse("""g (int64[2] lengths, string[2, 2] x) => (string[2, 2] y) {
        y = Scan <num_scan_inputs = 1, body = b (string q) => (string r) { r = Identity(q) }>
            (lengths, x)
    }""")
    model.opset_import[0].version = 8
    feed = {"lengths": np.int64([1, 2]), "x": np.array([["a", "b"], ["c", "d"]], object)}
    assert session_of(model).run(None, feed)[0].tolist() == [["a", ""], ["c", "d"]]


def test_the_next_run_gives_back_the_text_of_a_loop():
    session = session_of(
        parse("""g (int64 n, string[1] x) => (string[1] y) <string[1] word = {"word "}> {
        y = Loop <body = b (int64 i, bool c, string[1] a) => (bool d, string[1] z) {
            d = Identity(c)
            z = StringConcat(a, word)
        }> (n, , x)
    }""")
    )
    before = weftnn.memory_in_use()
    for count, least, most in (5000, 50, 200), (1, 0, 20):
        (y,) = session.run(None, {"n": np.array(count), "x": np.array([""], object)})
        assert y.tolist() == ["word " * count]
        assert least << 20 <= weftnn.memory_in_use() - before < most << 20
