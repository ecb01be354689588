// ONNX Runtime's session and run options, as the addon takes them. Those that are not read here
// cannot change a result.
"use strict";

const { readFile } = require("node:fs/promises");
const addon = require("../../node/lib/addon.cjs");
const idl = require("../../node/lib/idl.cjs");
const { Limits, copySource } = require("../../node/lib/jobs.cjs");

const optimizationLevel = idl.enumeration(["disabled", "basic", "extended", "layout", "all"]);
const executionMode = idl.enumeration(["sequential", "parallel"]);

/** @param {string} message */
const notSupported = (message) => new DOMException(message, "NotSupportedError");

/** @type {idl.Converter<string>} */
function string(value, what) {
  if (typeof value !== "string") throw idl.mismatch(value, what, "a string");
  return value;
}

/** @type {idl.Converter<number>} */
function count(value, what) {
  if (!Number.isInteger(value)) throw idl.mismatch(value, what, "an integer");
  return idl.unsignedLong(value, what);
}

/** @type {idl.Converter<any[]>} */
function list(value = [], what) {
  if (!Array.isArray(value)) throw idl.mismatch(value, what, "an array");
  return value;
}

/** Configuration entries: `{ a: { b: true } }` is "a.b" with the value "1".
 * @param {unknown} extra @param {string} what @param {string[]} path
 * @returns {addon.Entries<string>} */
function flatten(extra, what, path = []) {
  if (path.length > 16) throw new TypeError(`${what} is nested too deeply, or holds itself`);
  return Object.entries(idl.dictionary(extra, what)).flatMap(([key, value]) => {
    if (idl.isObject(value)) return flatten(value, what, [...path, key]);
    const text = `${typeof value === "boolean" ? Number(value) : value}`;
    return value === undefined ? [] : [[[...path, key].join("."), text]];
  });
}

function listSupportedBackends() {
  const names = addon
    .providers()
    .map((name) => name.replace("ExecutionProvider", "").toLowerCase());
  return names.reverse().map((name) => ({ name, bundled: true }));
}

/** The first provider that this machine has. As in onnxruntime-node, one that it lacks is a warning,
 * and having none is an error. @param {any[]} providers */
function chooseProvider(providers) {
  const missing = [];
  for (const provider of providers.length > 0 ? providers : ["cpu"]) {
    const { name, ...options } = idl.isObject(provider) ? provider : { name: provider };
    delete options.useArena;
    const settings = flatten(options, "a provider's options");
    for (const entry of settings) entry[0] = entry[0].replace(/[A-Z]/g, "_$&").toLowerCase();
    try {
      const chosen = addon.chooseProvider(string(name, "a provider's name"), settings);
      if (missing.length > 0) console.warn(`weftnn runs on "${name}": ${missing.join("; ")}`);
      return chosen;
    } catch (error) {
      if (!(error instanceof DOMException && error.name === "NotFoundError")) throw error;
      missing.push(`[${name}] ${error.message}`);
    }
  }
  throw notSupported(`no available backend found: ${missing.join("; ")}`);
}

/** An item of `externalData`: the name that the model has for a file, and the file's content.
 * @param {any} item @returns {Promise<[string, Uint8Array]>} */
async function readExternal(item) {
  const { path, data } = idl.isObject(item) ? item : { path: item, data: item };
  const name = string(path, "a path in externalData");
  if (data instanceof Blob) return [name, new Uint8Array(await data.arrayBuffer())];
  const source = copySource(data, `the data of '${name}' in externalData`);
  return [name, typeof source === "string" ? await readFile(source) : source];
}

/** @param {unknown} location */
function checkOutputLocation(location = "cpu") {
  const places = idl.isObject(location)
    ? Object.values(/** @type {object} */ (location))
    : [location];
  const other = places.find((place) => place !== "cpu" && place !== "cpu-pinned");
  if (other)
    throw notSupported(
      `preferredOutputLocation is '${other}', but weftnn's outputs are on the CPU`,
    );
}

/** @param {Record<string, any>} options @param {boolean} hasPath
 * @returns {Promise<addon.LoadOptions>} */
async function loadOptions(options, hasPath) {
  const { intraOpNumThreads = 0, freeDimensionOverrides = {} } = options;
  const { profileFilePrefix = "onnxruntime_profile_", optimizedModelFilePath } = options;
  idl.optional(optimizationLevel)(options.graphOptimizationLevel, "graphOptimizationLevel");
  idl.optional(executionMode)(options.executionMode, "executionMode");
  checkOutputLocation(options.preferredOutputLocation);
  // A bare name tells a model that was loaded from a path nothing new: the file lies beside it.
  const external = list(options.externalData, "externalData").filter(
    (item) => !hasPath || typeof item !== "string",
  );
  return {
    ...chooseProvider(list(options.executionProviders, "executionProviders")),
    threads: idl.long(count(intraOpNumThreads, "intraOpNumThreads"), "intraOpNumThreads"),
    plainSums: false, // The engine reads its entry among the settings.
    dims: idl.record(count)(freeDimensionOverrides, "freeDimensionOverrides"),
    session: {
      settings: flatten(options.extra, "extra"),
      tracePrefix: options.enableProfiling
        ? string(profileFilePrefix, "profileFilePrefix")
        : undefined,
      optimizedPath:
        idl.optional(string)(optimizedModelFilePath, "optimizedModelFilePath") || undefined,
      files: await Promise.all(external.map(readExternal)),
    },
  };
}

/** @param {Record<string, any>} options */
function runLimits(options) {
  // No entry of a run changes its results, so only their form is checked.
  if (options.extra !== undefined) flatten(options.extra, "extra");
  if (list(options.activeLoraAdapters, "activeLoraAdapters").length > 0) {
    throw notSupported(
      "weftnn has no LoRA adapters: merge them into the model, or feed their weights as inputs",
    );
  }
  if (options.terminate) throw new DOMException("the run has `terminate` set", "AbortError");
  return new Limits(options);
}

module.exports = { listSupportedBackends, loadOptions, runLimits };
