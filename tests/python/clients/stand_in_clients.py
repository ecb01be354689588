"""Runs an unmodified client on whichever `onnxruntime` is installed, and saves its results.

Usage: stand_in_clients.py CLIENT MODELS OUTPUT.npz
"""

import json
import multiprocessing
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

SENTENCES = ["The loom is ready.", "Warp and weft cross at right angles, row after row."]


def sentence_transformers(models):
    """With no ONNX file at hand, it exports one, and checks that on the engine."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", backend="onnx")
    return {"embeddings": model.encode(SENTENCES)}


def variants(kind, folder, *settings):
    """The model loaded in each way, with and without I/O binding."""
    import optimum.onnxruntime

    for setting in settings or [{}]:
        model = getattr(optimum.onnxruntime, kind).from_pretrained(folder, **setting)
        for model.use_io_binding in False, True:
            yield f"{setting} bound={model.use_io_binding}", model


def tokens(folder, texts, **options):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder, **options)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer(texts, padding=True, return_tensors="pt")


def generated(name, model, inputs):
    options = {"max_new_tokens": 10, "return_dict_in_generate": True, "output_logits": True}
    greedy = model.generate(**inputs, **options)
    return {
        f"{name} greedy": greedy.sequences,
        f"{name} logits": np.stack(greedy.logits),
        f"{name} beams": model.generate(**inputs, max_new_tokens=6, num_beams=2),
    }


def optimum_features(models):
    inputs = tokens(models / "minilm", SENTENCES)
    each = variants("ORTModelForFeatureExtraction", models / "minilm")
    return {name: model(**inputs).last_hidden_state for name, model in each}


def generate_with_each(inputs, each):
    return {key: x for name, model in each for key, x in generated(name, model, inputs).items()}


def optimum_causal(models):
    inputs = tokens(models / "gpt2", ["The loom is", "Warp and weft cross at"], padding_side="left")
    return generate_with_each(inputs, variants("ORTModelForCausalLM", models / "gpt2"))


MERGED_OR_NOT = {"use_merged": True}, {"use_merged": False}


def optimum_t5(models):
    inputs = tokens(models / "t5", [f"translate English to German: {s}" for s in SENTENCES])
    each = variants("ORTModelForSeq2SeqLM", models / "t5", *MERGED_OR_NOT)
    return generate_with_each(inputs, each)


def optimum_whisper(models):
    from transformers import AutoProcessor

    processor, results = AutoProcessor.from_pretrained(models / "whisper"), {}
    inputs = processor(
        np.load(models / "speech/speech.npy"), sampling_rate=16000, return_tensors="pt"
    )
    for name, model in variants("ORTModelForSpeechSeq2Seq", models / "whisper", *MERGED_OR_NOT):
        ids = model.generate(**inputs, language="en", max_new_tokens=16)
        results[f"{name} text"] = processor.batch_decode(ids, skip_special_tokens=True)
    return results | {"states": model.encoder(inputs.input_features, None).last_hidden_state}


def voice_activity(audio):
    from faster_whisper import vad

    spans = [[span["start"], span["end"]] for span in vad.get_speech_timestamps(audio)]
    return {"spans": spans, "probabilities": vad.get_vad_model()(audio[: audio.size // 512 * 512])}


def faster_whisper_speech(models):
    return voice_activity(np.load(models / "speech/speech.npy"))


def faster_whisper_vowel(models):
    """It needs no model that has to be downloaded or exported."""
    time = np.arange(32000) / 16000
    phase = 2 * np.pi * np.cumsum(120 + 20 * np.sin(9 * time)) / 16000
    formants = np.array([[700], [1200], [2600]])
    gains = np.exp(-(((120 * np.arange(1, 30) - formants) / 150) ** 2)).sum(0) + 0.05
    audio = gains @ np.sin(np.outer(np.arange(1, 30), phase)) * np.sin(7 * time) ** 2 / 10
    return {"probabilities": voice_activity(np.pad(audio, 8000).astype("f"))["probabilities"]}


def in_a_spawned_worker(models):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(counted, ("faster_whisper_speech", models))


def torch_onnx(models):
    import torch

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.linear = torch.nn.Conv2d(3, 8, 3), torch.nn.Linear(8, 5)

        def forward(self, x, half):
            scores = self.linear(self.conv(x).relu().mean((2, 3)))
            return scores.softmax(1), scores.argmax(1), (half.float() * 2).bfloat16()

    torch.manual_seed(0)
    x, half = torch.randn(4, 3, 9, 9), torch.randn(3).bfloat16()
    sizes = {0: "batch"}, None
    program = torch.onnx.export(Network().eval(), (x, half), dynamic_shapes=sizes, verbose=False)
    scores, best, doubled = program(x[:3], half)
    assert doubled.dtype == torch.bfloat16
    return {"scores": scores, "best": best, "doubled": doubled.float()}


def genai_text(folder, shares_buffer, beams, prompts):
    import onnx
    import onnxruntime_genai as og

    with tempfile.TemporaryDirectory() as copy:
        path = shutil.copytree(folder, Path(copy, "model")) / "genai_config.json"
        config = json.loads(path.read_text())
        config["search"]["past_present_share_buffer"] = shares_buffer
        path.write_text(json.dumps(config))
        # At the builder's accuracy level, ONNX Runtime rounds even small products' inputs to bytes.
        source = onnx.load(path.with_name("model.onnx"), load_external_data=False)
        for attribute in (a for node in source.graph.node for a in node.attribute):
            if attribute.name == "accuracy_level":
                attribute.i = 0
        onnx.save(source, path.with_name("model.onnx"))
        model = og.Model(str(path.parent))
        settings = og.GeneratorParams(model)
        settings.set_search_options(
            max_length=30, min_length=30, num_beams=beams, batch_size=len(prompts), do_sample=False
        )
        generator = og.Generator(model, settings)
        generator.append_tokens(np.int32(prompts))
        while not generator.is_done():
            generator.generate_next_token()
        return [generator.get_sequence(k).copy() for k in range(len(prompts))]


# Whether past and present share a buffer, the beams, and the prompts.
SHARED, COPIED, BEAMS = [(True, 1, 1), (True, 1, 2)], [(False, 1, 1)], [(False, 3, 1)]
SEARCHES = {
    "llama_fp32": SHARED + COPIED + BEAMS,
    "llama_int4": SHARED + COPIED + BEAMS,
    "gemma2_fp32": SHARED,
    "lfm2_fp32": SHARED[:1] + COPIED + BEAMS,
    "qwen3_5_fp32": SHARED[:1] + COPIED,
}


def genai(models):
    prompts = [[1, 17, 40, 8, 63], [1, 5, 90, 33, 21]]
    return {
        f"{name} {shares=} {beams=} {batch=}": genai_text(
            models / "genai" / name, shares, beams, prompts[:batch]
        )
        for name, searches in SEARCHES.items()
        for shares, beams, batch in searches
    }


def counted(client, models):
    """The results, with how often weftnn's package ran and which libraries were loaded."""
    import onnxruntime

    runs = []
    if native := getattr(onnxruntime, "_native", None):
        run = native.run
        native.run = lambda *arguments: runs.append(None) or run(*arguments)
    results = {name: np.asarray(x) for name, x in globals()[client](models).items()}
    maps = Path("/proc/self/maps").read_text()
    libraries = {line.split("/")[-1] for line in maps.splitlines() if "/onnxruntime/capi/" in line}
    return {"runs": len(runs), "libraries": sorted(libraries)} | results


if __name__ == "__main__":
    client, models, output = sys.argv[1:]
    np.savez(output, **counted(client, Path(models)))
