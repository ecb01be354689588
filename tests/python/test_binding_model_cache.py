"""The model cache gives what a plain load gives, and never another model's results."""

import os
import resource
import shutil
import stat
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import weftnn
from onnx import numpy_helper
from runtime_oracle import parse

SIZE = 512
RNG = np.random.default_rng(0)
W = RNG.standard_normal((SIZE, SIZE), np.float32)
X = RNG.standard_normal((3, SIZE), np.float32)
PRODUCT = f"g (float[n, {SIZE}] x) => (float[n, {SIZE}] y) {{ y = MatMul(x, w) }}"
IMAGE = RNG.standard_normal((1, 32, 17, 17), np.float32)
FILTER = RNG.standard_normal((32, 32, 3, 3), np.float32)
HEAD = f"g (float[n, {SIZE}] x"

# The graph, its weights, and the feeds of some runs.
KINDS = {
    "product": (PRODUCT, {"w": W}, [{"x": X}, {"x": X[:1]}]),
    "widened halves": (PRODUCT, {"w": np.float32(np.float16(W))}, [{"x": X}]),
    "int8": (
        HEAD + """) => (float[n, ?] y) {
            w = DequantizeLinear(q, s) b = QuantizeLinear(x, s) r = DequantizeLinear(b, s)
            y = MatMul(r, w) }""",
        {"q": np.int8(np.clip(W * 40, -127, 127)), "s": np.float32(0.05)},
        [{"x": X}],
    ),
    "folded filters": (
        """g (float[1, 32, h, w] x) => (float[1, 32, ?, ?] y) {
            c = Conv<pads = [1, 1, 1, 1]>(x, f) b = BatchNormalization(c, v, v, v, v)
            s = Conv<strides = [2, 2]>(b, f) y = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(s)
        }""",
        {"f": FILTER, "v": np.abs(X[0, :32])},
        [{"x": IMAGE}, {"x": IMAGE[:, :, :9]}],
    ),
    "table": (
        "g (int64[n] i) => (float[n, ?] y) { y = Gather(w, i) }",
        {"w": W},
        [{"i": np.int64([5, 511])}],
    ),
    "branches": (
        HEAD + """, bool c) => (float[?, ?] y) { y = If(c) <
            then_branch = a () => (float[?, ?] p) { p = MatMul(x, w) },
            else_branch = b () => (float[?, ?] q) { t = Transpose(w) q = MatMul(x, t) }> }""",
        {"w": W},
        [{"x": X, "c": np.array(c)} for c in (True, False)],
    ),
    "loop in stages": (
        HEAD + """, int64 count) => (float[?] y, float[?, ?] all) {
            y, all = Loop(count, "", h0) <
                body = b (int64 i, bool c, float[?] h) => (bool d, float[?] k, float[?] each) {
                    d = Identity(c) steady = Tanh(x) row = Gather(steady, i) p = MatMul(row, w)
                    s = Add(p, h) k = Tanh(s) each = Neg(k) }> }""",
        {"w": W, "h0": X[0]},
        [{"x": X, "count": np.array(count)} for count in (3, 1)],
    ),
    "sizes from data": (
        HEAD + """) => (int64[2, ?] y) { p = MatMul(x, w) r = Relu(p) y = NonZero(r) }""",
        {"w": W},
        [{"x": X}],
    ),
    "deferred": (
        HEAD + """, int64[?] axes) => (float y) {
            u = Unsqueeze(x, axes) y = MatMul(u, w) }""",
        {"w": W},
        [{"x": X, "axes": np.int64(axes)} for axes in ([0], [0, 1])],
    ),
    "size variant": (
        HEAD + f""", float[n, {SIZE}] z) => (float[?, ?] y) {{
            c = Concat<axis = 0>(x, z) y = MatMul(c, w) }}""",
        {"w": W},
        [{"x": X, "z": X}, {"x": X, "z": X[:1]}],
    ),
    "strings": (
        HEAD + """) => (string[?] y) {
            p = MatMul(x, w) i = ArgMax<axis = 1, keepdims = 0>(p) y = Gather(names, i) }""",
        {"w": W, "names": np.array([f"class {k}" for k in range(SIZE)], object)},
        [{"x": X}],
    ),
}  # fmt: skip


def write(path, text=PRODUCT, weights=None, external=False):
    model = parse(text)
    for name, x in (weights or {"w": W}).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(x), name))
    onnx.save(model, path, save_as_external_data=external, location="weights")
    return path


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "model.onnx")


def entries(folder):
    return sorted(folder.glob("*.weftnn-entry"))


def identity(folder):
    return [(entry.stat().st_ino, entry.stat().st_mtime_ns) for entry in entries(folder)]


def outputs(model, feeds):
    return [(x.dtype, x.tolist()) for feed in feeds for x in model.run(feed).values()]


def check(source, folder, feeds=({"x": X},), **options):
    expected = outputs(weftnn.load(source, cache="", **options), feeds)
    assert outputs(weftnn.load(source, cache=folder, **options), feeds) == expected
    return expected


def overwrite(path, at):
    """Changes the sign of two floats, and neither the size nor the modification time."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(at)
        changed = bytes(byte ^ 0x80 for byte in file.read(8))
        file.seek(at)
        file.write(changed)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("way", ["path", "external", "memory", "mapped"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_model_gives_the_same_bits(tmp_path, folder, kind, way):
    text, weights, feeds = KINDS[kind]
    path = write(tmp_path / "model.onnx", text, weights, way == "external")
    source, copies = path.read_bytes() if way == "memory" else path, way != "mapped"
    check(source, folder, feeds, copy_weights=copies)
    written = identity(folder)
    check(source, folder, feeds, copy_weights=copies)
    assert len(written) == 1 and identity(folder) == written
    plain, warm = weftnn.load(source, cache=""), weftnn.load(source, cache=folder)
    assert (warm.inputs, warm.outputs) == (plain.inputs, plain.outputs)


def resident_kib(path):
    lines = iter(Path("/proc/self/smaps").read_text().splitlines())
    return sum(
        int(next(field for field in lines if field.startswith("Rss")).split()[1])
        for line in lines
        if line.endswith(str(path))
    )


@pytest.mark.parametrize("kind", ["product", "int8", "table", "branches", "loop in stages"])
def test_the_weights_lie_in_the_entry_from_the_first_load_on(tmp_path, folder, kind):
    text, weights, feeds = KINDS[kind]
    path = write(tmp_path / "model.onnx", text, weights)
    for _ in range(2):
        before = weftnn.memory_in_use()
        model = weftnn.load(path, cache=folder)
        assert weftnn.memory_in_use() - before < SIZE * SIZE
        model.run(feeds[0])
        assert resident_kib(entries(folder)[0]) > 0
        del model


@pytest.mark.parametrize("external", [False, True])
def test_a_change_that_keeps_the_size_and_the_time_is_seen(tmp_path, folder, external):
    path = write(tmp_path / "model.onnx", external=external)
    changed, seen = tmp_path / "weights" if external else path, []
    for k in range(4):
        seen.append(check(path, folder))
        assert seen[-1] not in seen[:-1] and len(entries(folder)) == 1
        overwrite(changed, 4096 * (k + 1))


def test_models_in_memory_are_told_apart(tmp_path, folder):
    first, second = (write(tmp_path / "m.onnx", weights={"w": w}).read_bytes() for w in (W, -W))
    assert check(first, folder) != check(second, folder)
    assert len(entries(folder)) == 2


def test_the_model_may_go_once_it_is_loaded(tmp_path, folder):
    text, weights, feeds = KINDS["table"]
    path = write(tmp_path / "model.onnx", text, weights)
    expected = check(path, folder, feeds)
    model = weftnn.load(path, cache=folder)
    path.write_bytes(b"")
    shutil.rmtree(folder)
    assert outputs(model, feeds) == expected


def test_a_copy_of_the_model_and_the_cache_keeps_its_entry(tmp_path, folder, monkeypatch):
    path = write(tmp_path / "model.onnx", external=True)
    check(path, folder)
    for file in (path, tmp_path / "weights", *folder.iterdir()):
        shutil.move(shutil.copy(file, tmp_path / "copy"), file)
    written = identity(folder)
    monkeypatch.chdir(tmp_path)
    check("model.onnx", folder)
    assert identity(folder) == written


def test_options_and_instruction_sets_have_their_own_entries(path, folder, monkeypatch):
    for options in ({}, {"threads": 1}, {"dims": {"n": 3}}, {"plain_sums": True}):
        check(path, folder, **options)
    check(path, folder, reference=True)
    assert len(entries(folder)) == 3
    monkeypatch.setenv("WEFT_ISA", "portable")
    check(path, folder)
    assert len(entries(folder)) == 4


def from_another_build(entry):
    start, _, key = entry.read_bytes().rpartition(b"weftnn ")
    entry.write_bytes(start + b"weftnn 9" + key[1:])


DAMAGES = {
    "empty": lambda entry: os.truncate(entry, 0),
    "cut": lambda entry: os.truncate(entry, entry.stat().st_size - 1),
    "longer": lambda entry: os.truncate(entry, entry.stat().st_size + 64),
    "weights": lambda entry: overwrite(entry, 4096),
    "graph": lambda entry: overwrite(entry, W.nbytes + 192),
    "another build": from_another_build,
    "others can write": lambda entry: entry.chmod(0o666),
    "pipe": lambda entry: (entry.unlink(), os.mkfifo(entry)),
    "folder gone": lambda entry: shutil.rmtree(entry.parent),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_bad_entry_is_rebuilt(path, folder, damage):
    check(path, folder)
    (entry,) = entries(folder)
    content = entry.read_bytes()
    time.sleep(0.02)  # `overwrite` hides all but the ctime, so let the kernel's clock tick.
    DAMAGES[damage](entry)
    check(path, folder)
    assert entry.read_bytes() == content and not entry.stat().st_mode & 0o022


@pytest.mark.parametrize("mode", [0o777, 0o1777, 0o770])
def test_a_folder_that_others_can_write_to_is_refused(path, folder, mode):
    folder.mkdir()
    folder.chmod(mode)
    with pytest.raises(weftnn.Error, match="other users can write to the cache folder"):
        weftnn.load(path, cache=folder)
    assert not list(folder.iterdir())


def test_bad_settings_are_named(path, folder, monkeypatch):
    with pytest.raises(weftnn.Error, match="is a file, expected a folder"):
        weftnn.load(path, cache=path)
    for limit in ("lots", "-1", "5GB", "99999999T"):
        monkeypatch.setenv("WEFT_MODEL_CACHE_LIMIT", limit)
        with pytest.raises(weftnn.Error, match=f"WEFT_MODEL_CACHE_LIMIT is '{limit}'"):
            weftnn.load(path, cache=folder)


def test_an_entry_is_as_private_as_its_model(folder):
    def modes():
        return {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()}

    umask = os.umask(0)
    try:
        with tempfile.TemporaryDirectory(dir="/tmp") as name:
            path = write(Path(name) / "model.onnx")
            check(path, folder)
            assert modes() == {0o600} and stat.S_IMODE(folder.stat().st_mode) == 0o700
            shutil.rmtree(folder)
            path.parent.chmod(0o755)
            check(path, folder)
            assert modes() == {0o644}
            path.chmod(0o600)
            check(path, folder)
            assert modes() == {0o600}
            path.chmod(0o644)
            shutil.rmtree(folder)
            check(path, folder)
            path.parent.chmod(0o700)
            check(path, folder)
            assert modes() == {0o600}
    finally:
        os.umask(umask)


def test_the_entries_that_were_used_last_stay(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("WEFT_MODEL_CACHE_LIMIT", "2500K")
    first, second, third = (write(tmp_path / f"{k}.onnx") for k in range(3))
    check(first, folder)
    (kept,) = entries(folder)
    check(second, folder)
    (dropped,) = set(entries(folder)) - {kept}
    mine, abandoned, busy = (
        folder / "0123456789abcdef",
        folder / ".weftnn-1-0",
        folder / ".weftnn-2-0",
    )
    for file in (mine, abandoned, busy):
        file.write_bytes(bytes(4 << 20))
    for file in (mine, abandoned):
        os.utime(file, (0, time.time() - 7200))
    check(first, folder)
    check(third, folder)
    assert len(entries(folder)) == 2 and kept.exists() and not dropped.exists()
    assert mine.exists() and busy.exists() and not abandoned.exists()
    monkeypatch.setenv("WEFT_MODEL_CACHE_LIMIT", "1M")
    check(second, folder)
    assert not dropped.exists()


def test_a_session_describes_itself_as_before(tmp_path, folder, monkeypatch):
    text = f"""g (float[rows, {SIZE}] x, float[{SIZE}] b, float[1] unread) => (float[rows, m] y) {{
        p = MatMul(x, w) y = Add(p, b) }}"""
    model = onnx.load(write(tmp_path / "model.onnx", text, {"w": W, "b": X[0]}))
    model.doc_string = "about"
    model.metadata_props.add(key="author", value="nobody")
    onnx.save(model, path := tmp_path / "model.onnx")

    def observe(options=None):
        session = weftnn.InferenceSession(path, options)
        ports = (
            session.get_inputs(),
            session.get_overridable_initializers(),
            session.get_outputs(),
        )
        meta, feed = session.get_modelmeta(), {"x": X, "unread": X[0, :1]}
        return (
            [[(x.name, x.type, x.shape) for x in listed] for listed in ports],
            (meta.description, meta.custom_metadata_map, meta.graph_name),
            [session.run(None, given)[0].tolist() for given in (feed, feed | {"b": X[1]})],
        )

    expected, options = observe(), weftnn.SessionOptions()
    options.add_session_config_entry("weftnn.cache", str(folder))
    assert observe(options) == expected
    written = identity(folder)
    monkeypatch.setenv("WEFT_MODEL_CACHE", str(folder))
    assert observe() == expected
    assert len(written) == 1 and identity(folder) == written


def test_a_sessions_own_initializers_count(path, folder):
    for w in (W * 2, W * 3, W * 2):
        options = weftnn.SessionOptions()
        value = weftnn.OrtValue.ortvalue_from_numpy(w)
        options.add_initializer("w", value)
        expected = weftnn.InferenceSession(path, options).run(None, {"x": X})
        options.add_session_config_entry("weftnn.cache", str(folder))
        assert np.array_equal(weftnn.InferenceSession(path, options).run(None, {"x": X}), expected)
    assert len(entries(folder)) == 2


def run_command(build, path, results, *arguments, **options):
    command = [build / "weftnn", "run", path, "-i", path.with_name("x.npy"), "-o", results]
    subprocess.run([*command, *arguments], check=True, capture_output=True, **options)
    return np.load(results / "output_0.npy").tolist()


def test_processes_fill_one_cache_at_once(build, path, folder, tmp_path):
    np.save(tmp_path / "x.npy", X)
    expected = run_command(build, path, tmp_path / "plain")
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(
            lambda k: run_command(build, path, tmp_path / str(k), "--cache", folder), range(6)
        )
    assert list(found) == [expected] * 6
    assert sorted(file.suffix for file in folder.iterdir()) == [".weftnn-entry", ".weftnn-note"]


def test_a_disk_that_takes_no_entry_still_loads(build, path, folder, tmp_path):
    np.save(tmp_path / "x.npy", X)
    expected = run_command(build, path, tmp_path / "plain")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (W.nbytes // 2, W.nbytes // 2))

    found = run_command(build, path, tmp_path / "full", "--cache", folder, preexec_fn=limit_files)
    assert found == expected and not list(folder.iterdir())
    assert run_command(build, path, tmp_path / "none", "--cache", path / "below") == expected
