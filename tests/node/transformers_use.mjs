// Usage: transformers_use.mjs import|require MODELS TASK NAME DTYPE, in a project that has
// Transformers.js. Prints the task's result, and what did the work.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [way, models, task, name, dtype] = process.argv.slice(2);
const load = way === "import" ? (id) => import(id) : createRequire(import.meta.url);
const { env, pipeline } = await load("@huggingface/transformers");
Object.assign(env, { localModelPath: models, allowRemoteModels: false });

const TASKS = {
  async "feature-extraction"(extract) {
    const texts = ["A loom holds the warp under tension.", "Weft", "Cards carried the programs."];
    const embeddings = await extract(texts, { pooling: "mean", normalize: true });
    // Transformers.js sorts with a model of its own, which it loads from bytes.
    const [largest] = await embeddings.topk(3);
    return { embeddings: embeddings.tolist(), largest: largest.tolist() };
  },
  async "text-generation"(generate) {
    const chat = [{ role: "user", content: "What is the capital of France?" }];
    const [{ generated_text }] = await generate(chat, { max_new_tokens: 16, do_sample: false });
    return generated_text.at(-1).content;
  },
};

const session_options = { intraOpNumThreads: 1 };
const run = await pipeline(task, name, { dtype, session_options });
const result = await TASKS[task](run);
const mapped = readFileSync("/proc/self/maps", "utf8").match(
  /[^/]*(weftnn\.node|libonnxruntime\.so.*)$/gm,
);
await run.dispose();
const { weftnn } = env.backends.onnx.versions;
console.log(JSON.stringify({ result, weftnn, engines: [...new Set(mapped)] }));
