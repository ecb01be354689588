// Shows the inputs and outputs of a model that the user gives, and times it on made-up data.
import { loadModel } from "weftnn";
import { byId, make, say } from "./elements.mjs";

/** @typedef {import("weftnn").ModelPort} Port */

const [TIMING_MS, MOST_RUNS, TIMEOUT_MS] = [1000, 200, 60000];

/** The types that are not held in bytes. @type {Record<string, any>} */
const ARRAYS = {
  float64: Float64Array,
  float32: Float32Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int8: Int8Array,
};

const status = byId("status");
/** @type {import("weftnn").Model | undefined} */
let model;
/** The field for each dynamic size, by name. @type {Map<string, HTMLInputElement>} */
let fields = new Map();
let work = new AbortController();

/** Ends the load or the timing that is under way, and runs `job` in its place.
 * @param {(signal: AbortSignal) => Promise<void>} job */
function start(job) {
  work.abort();
  const { signal } = (work = new AbortController());
  job(signal).catch((error) => signal.aborted || say(status, error));
}

/** Random floats, and ones for what may be indices or a mask. @param {Port} port */
function makeInput({ name, kind, dataType, shape }) {
  if (kind) throw new Error(`This page cannot make up a ${kind} for '${name}'.`);
  const sizes = (shape ?? []).map((size) => Number(fields.get(`${size}`)?.value ?? size));
  const count = sizes.reduce((a, b) => a * b, 1);
  if (dataType === "string") return { shape: sizes, data: Array(count).fill("text") };
  const data = new (ARRAYS[dataType] ?? Uint8Array)(
    /int4/.test(dataType) ? Math.ceil(count / 2) : count,
  );
  if (/^float(32|64)/.test(dataType)) return { shape: sizes, data: data.map(Math.random) };
  return {
    shape: sizes,
    data: data.fill(/64/.test(dataType) ? 1n : Number(!/float/.test(dataType))),
  };
}

/** @param {Port} port @param {any} [value] what a run gave */
function makeRow({ name, kind, dataType, shape }, value) {
  let text = `${kind ? `${kind} of ` : ""}${dataType} [${(value?.shape ?? shape ?? ["?"]).join(", ")}]`;
  if (value?.data && !/float16|int4/.test(dataType)) {
    const first = [...value.data.slice(0, 4)].map((x) =>
      typeof x === "number" ? +x.toPrecision(3) : x,
    );
    text += `\n${first.join(", ")}${value.data.length > first.length ? ", …" : ""}`;
  }
  return make("tr", {}, make("td", {}, name), make("td", {}, text));
}

/** @param {AbortSignal} signal */
async function time(signal) {
  const timed = model;
  if (!timed) return;
  say(status, "Running…");
  const inputs = Object.fromEntries(timed.inputs.map((port) => [port.name, makeInput(port)]));
  const run = () => timed.run(inputs, { signal, timeout: TIMEOUT_MS });
  const outputs = await run();
  byId("outputs").replaceChildren(
    ...timed.outputs.map((port) => makeRow(port, outputs[port.name])),
  );
  const times = [];
  for (const end = performance.now() + TIMING_MS; times.length < MOST_RUNS;) {
    const before = performance.now();
    await run();
    times.push(performance.now() - before);
    if (performance.now() > end) break;
  }
  const median = times.sort((a, b) => a - b)[times.length >> 1];
  const threads = crossOriginIsolated ? "" : " It has one thread, since this page is not isolated.";
  say(
    status,
    `${median.toFixed(2)} ms a run on made-up data (median of ${times.length}).${threads}`,
  );
}

/** @param {File} file @param {AbortSignal} signal */
async function open(file, signal) {
  model?.destroy();
  model = undefined;
  byId("report").hidden = true;
  say(status, `Loading ${file.name}…`);
  model = await loadModel(await file.arrayBuffer(), { signal });
  const names = model.inputs
    .flatMap((port) => port.shape ?? [])
    .filter((size) => typeof size === "string");
  const field = () => make("input", { type: "number", min: 0, value: 1, required: true });
  fields = new Map(names.map((name) => [name, field()]));
  byId("dims").replaceChildren(...[...fields].map((children) => make("label", {}, ...children)));
  byId("name").textContent = file.name;
  byId("inputs").replaceChildren(...model.inputs.map((port) => makeRow(port)));
  byId("outputs").replaceChildren(...model.outputs.map((port) => makeRow(port)));
  byId("report").hidden = false;
  await time(signal);
}

/** @param {FileList | undefined} files */
function choose(files) {
  const file = files?.[0];
  if (file) start((signal) => open(file, signal));
}

byId("file").onchange = () => {
  choose(byId("file").files);
  byId("file").value = ""; // so that the same file can be chosen again
};
byId("sizes").onsubmit = (/** @type {Event} */ event) => {
  event.preventDefault();
  start(time);
};
// A file that misses the box would otherwise replace the page.
document.ondragover =
  document.ondragleave =
  document.ondrop =
    (event) => {
      event.preventDefault();
      byId("drop").classList.toggle("over", event.type === "dragover");
      if (event.type === "drop") choose(event.dataTransfer?.files);
    };
