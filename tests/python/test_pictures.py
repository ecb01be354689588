"""Pictures as inputs, classes as results, and the examples that use them."""

import subprocess

import numpy as np
import onnxruntime
import pytest
import small_models as models
from PIL import ExifTags, Image, ImageOps

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
SMOOTH = Image.fromarray(PIXELS).resize((80, 60), Image.Resampling.BICUBIC)


@pytest.fixture
def feed(weftnn, tmp_path):
    """What a model with this input is given for a picture."""

    def run(picture, shape, *options, dtype="f4", form="PNG", **saving):
        picture.save(tmp_path / "picture", form, **saving)
        model = models.identity(tmp_path / "model.onnx", dtype, shape)
        weftnn("run", model, "-i", f"x={tmp_path}/picture", "-o", tmp_path, *options)
        return np.load(tmp_path / "output_0.npy")

    return run


def test_layouts_and_types(feed):
    picture, planes = Image.fromarray(PIXELS), PIXELS.transpose(2, 0, 1) / 255
    for shape in [1, 3, 6, 8], ["n", "c", "h", "w"]:
        np.testing.assert_allclose(feed(picture, shape), planes[None], atol=1e-6)
    np.testing.assert_allclose(feed(picture, [3, 6, 8], dtype="f2"), planes, atol=1e-3)
    np.testing.assert_array_equal(feed(picture, ["n", 6, 8, 3], dtype="u1"), PIXELS[None])
    np.testing.assert_array_equal(feed(picture, [6, 8, 3], "--bgr", dtype="u1"), PIXELS[..., ::-1])
    grey = np.asarray(picture.convert("L")) / 255
    for shape in [1, 1, 6, 8], ["n", 6, 8], [6, 8]:
        np.testing.assert_allclose(feed(picture, shape).reshape(6, 8), grey, atol=2 / 255)


@pytest.mark.parametrize(
    ("how", "mean", "deviation"),
    [
        ("unit", 0, 1),
        ("signed", 0.5, 0.5),
        ("none", 0, 1 / 255),
        ("imagenet", [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ("0.1,0.2,0.3:2", [0.1, 0.2, 0.3], 2),
    ],
)
def test_normalisation(feed, how, mean, deviation):
    found = feed(Image.fromarray(PIXELS), [6, 8, 3], "--normalize", how)
    np.testing.assert_allclose(found, (PIXELS / 255 - mean) / deviation, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("width", "height"), [(20, 24), (120, 100)])
def test_resizing_matches_pillow(feed, width, height):
    bilinear, inside = Image.Resampling.BILINEAR, np.s_[1:-1, 1:-1]
    found = feed(SMOOTH, [height, width, 3], "--normalize", "none")
    expected = np.asarray(SMOOTH.resize((width, height), bilinear))
    np.testing.assert_allclose(found[inside], expected[inside], atol=1.1)
    found = feed(SMOOTH, [height, width, 3], "--normalize", "none", "--crop")
    expected = np.asarray(ImageOps.fit(SMOOTH, (width, height), bilinear))
    np.testing.assert_allclose(found[inside], expected[inside], atol=1.1)


@pytest.mark.parametrize("turn", range(1, 9))
def test_photographs_are_turned_upright(feed, tmp_path, turn):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = turn
    exif.endian = "<>"[turn % 2]
    saving = {"exif": exif, "subsampling": 0, "progressive": turn > 4}
    found = feed(SMOOTH, ["h", "w", 3], dtype="u1", form="JPEG", **saving)
    with Image.open(tmp_path / "picture") as saved:
        np.testing.assert_allclose(found.astype(int), ImageOps.exif_transpose(saved), atol=4)


def test_kinds_of_png(feed):
    for mode in "L", "P", "1", "RGBA", "LA":
        picture = Image.fromarray(PIXELS).convert(mode)
        np.testing.assert_array_equal(feed(picture, [6, 8, 3], dtype="u1"), picture.convert("RGB"))
    deep = Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257)
    np.testing.assert_array_equal(feed(deep, [6, 8], dtype="u1"), PIXELS[..., 0])
    assert (feed(Image.new("RGBA", (8, 6)), [6, 8, 3]) == 1).all()


def test_a_picture_must_fit_an_integer_input(weftnn, feed, tmp_path):
    how = "--normalize", f"{128 / 255}:{1 / 255}"
    found = feed(Image.fromarray(PIXELS), [6, 8, 3], *how, dtype="i1")
    np.testing.assert_array_equal(found, PIXELS.astype(int) - 128)
    result = weftnn("run", tmp_path / "model.onnx", "-i", tmp_path / "picture", status=1)
    assert "outside the range of int8" in result.stderr


def test_an_infinite_score_takes_the_whole_share(weftnn, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([1, np.inf]))
    model = models.identity(tmp_path / "model.onnx", "f4", [2])
    text = weftnn("run", model, "-i", tmp_path / "x.npy", "--top", 2).stdout
    assert text == "100.00%  (class 1, score inf)\n  0.00%  (class 0, score 1)\n"


def test_bad_pictures(weftnn, tmp_path):
    path = tmp_path / "picture.png"
    SMOOTH.save(path)
    flat = models.identity(tmp_path / "flat.onnx", "f4", [1, 10])
    assert "shape of one picture" in weftnn("run", flat, "-i", path, status=1).stderr
    path.write_bytes(path.read_bytes()[:200])
    model = models.identity(tmp_path / "model.onnx", "f4", [1, 3, 4, 4])
    assert "cut off or damaged" in weftnn("run", model, "-i", path, status=1).stderr


@pytest.fixture
def classify(weftnn, tmp_path):
    def run(labels, scores=((0, 2, 1),), status=0):
        np.save(tmp_path / "x.npy", np.float32(scores))
        (tmp_path / "labels").write_bytes(labels)
        model = models.identity(tmp_path / "model.onnx", "f4", np.shape(scores))
        options = ["-i", tmp_path / "x.npy", "--top", 2, "--labels", tmp_path / "labels"]
        return weftnn("run", model, *options, status=status)

    return run


@pytest.mark.parametrize(
    "labels",
    [
        "a\ncafé\nc d\n",
        "a\ncafé\nc d",
        "\ufeffa\r\ncafé \r\nc d\r\n\r\n",
        "a\rcafé\rc d\r",
        '["a", "caf\\u00e9", "c d"]',
        '\ufeff[\r\n "a",\r\n "café",\r\n "c d"\r\n]\r\n',
        '{"0": "a", "2": "c d", "1": "café"}',
        '{"0": ["n01", "a"], "1": ["n02", "café"], "2": ["n03", "c d"]}',
        "[PAD]\ncafé\nc d",
        '{"id2label": {"2": "c d", "0": "a", "1": "caf\\u00e9"}, "limit": Infinity}',
        '\ufeff{\r\n "label2id": {},\r\n "id2label": {"0": "a", "1": "café", "2": "c d"}\r\n}\r\n',
    ],
)
def test_labels_as_users_save_them(classify, labels):
    expected = " 66.52%  café  (class 1, score 2)\n 24.47%  c d  (class 2, score 1)\n"
    assert classify(labels.encode()).stdout == expected


def test_each_row_is_ranked_and_probabilities_are_kept(classify):
    lines = classify(b"a\nb\nc", [[[0.1], [0.2], [0.7]], [[0.5], [0.5], [0]]]).stdout.splitlines()
    expected = ["Row 0", "70.00% c", "20.00% b", "Row 1", "50.00% a", "50.00% b"]
    assert [" ".join(line.split()[:2]) for line in lines] == expected


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (b"", "empty"),
        (b'```\n{"id2label": {"0": "a", "1": "b", "2": "c"}}\n```', "invalid JSON"),
        (b'{"model_type": "bert"}', 'no "id2label"'),
        (b'{"id2label": {"1": "a", "2": "b", "3": "c"}}', "no name for class 0"),
        (b'{"0": "a", "1": [], "2": "c"}', "no name for class 1"),
        (b'{"id2label": {"0": "a"', "invalid JSON"),
        ('{"id2label": {\n "0": "é" "1": "b"}}'.encode(), "line 2, column 11: invalid JSON"),
        (b'["a", "b"', "line 1, column 10: invalid JSON"),
        (b'["a", null, "c"]', "the name of class 1 is not a string"),
        (b'[{"name": "a"}]', "the name of class 0 is not a string"),
        (b"a\nb\n", "2 labels, expected 3"),
        ("a\ncafé\nc".encode("utf-16"), "not UTF-8"),
        ("a\ncafé\nc".encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_labels(classify, labels, cause):
    assert cause in classify(labels, status=1).stderr


def test_demo(weftnn, root):
    demo = root / "examples/digits"
    assert (demo / "model.onnx").stat().st_size < 200_000
    options = ["-i", demo / "picture.png", "--labels", demo / "labels.txt"]
    share, label = weftnn("run", demo / "model.onnx", *options).stdout.split()[:2]
    assert label == "three"
    assert float(share.rstrip("%")) > 90


def test_c_example(root, build, tmp_path):
    model, program = root / "examples/digits/model.onnx", build / "examples/run_model"
    x = np.random.default_rng(0).random((1, 1, 16, 16), np.float32)
    np.save(tmp_path / "x.npy", x)
    scores = onnxruntime.InferenceSession(model).run(None, {"picture": x})[0]
    place, score = subprocess.check_output([program, model, tmp_path / "x.npy"], text=True).split(
        "="
    )
    assert place == f"probabilities[{scores.argmax()}] "
    assert float(score) == pytest.approx(scores.max(), rel=1e-4)
    failed = subprocess.run([program, model, model], capture_output=True, text=True)
    assert failed.returncode == 1
    assert "ONNX tensor" in failed.stderr
