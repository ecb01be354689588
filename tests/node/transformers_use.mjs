// Usage: transformers_use.mjs import|require TASK [MODELS NAME DTYPE], in a project that has
// Transformers.js. Prints the task's result, and what did the work.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [way, task, models, name, dtype] = process.argv.slice(2);
const load = way === "import" ? (id) => import(id) : createRequire(import.meta.url);
const hf = await load("@huggingface/transformers");
Object.assign(hf.env, { localModelPath: models, allowRemoteModels: false });

async function runPipeline(...inputs) {
  // Without this entry, ONNX Runtime's 8-bit products saturate on some CPUs.
  const session_options = { intraOpNumThreads: 1, extra: { session: { x64quantprecision: "1" } } };
  const run = await hf.pipeline(task, name, { dtype, session_options });
  return run(...inputs).finally(() => run.dispose());
}

const TASKS = {
  async "feature-extraction"() {
    const texts = ["A loom holds the warp under tension.", "Weft", "Cards carried the programs."];
    return (await runPipeline(texts, { pooling: "mean", normalize: true })).tolist();
  },
  async "text-generation"() {
    const chat = [{ role: "user", content: "What is the capital of France?" }];
    const [{ generated_text }] = await runPipeline(chat, { max_new_tokens: 16, do_sample: false });
    return generated_text.at(-1).content;
  },
  // The small models that its processors and samplers load from bytes.
  async operators() {
    const waves = Float32Array.from({ length: 120 }, (_, k) => Math.sin(k * k));
    const x = (...dims) => new hf.Tensor("float32", waves, dims);
    const resize = (mode) => hf.interpolate_4d(x(1, 2, 6, 10), { size: [9, 7], mode });
    const results = await Promise.all([
      ...["nearest", "bilinear", "bicubic"].map(resize),
      hf.matmul(x(12, 10), x(10, 12)),
      hf.rfft(x(4, 30), new hf.Tensor("int64", [1n], [])),
      hf.topk(x(4, 30), 5),
      hf.slice(x(12, 10), [1, 8], [9, 0], [0, 1], [2, -3]),
    ]);
    return results.flat().map(({ data, dims }) => [...dims, ...Array.from(data, Number)]);
  },
};

const result = await TASKS[task]();
const maps = readFileSync("/proc/self/maps", "utf8");
const engines = [...new Set(maps.match(/\/.*(weftnn\.node|libonnxruntime\.so.*)$/gm))];
console.log(JSON.stringify({ result, weftnn: hf.env.backends.onnx.versions.weftnn, engines }));
