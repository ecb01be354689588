// The addon's loading functions. The worker reaches no disk or server, so files are sent to it.
"use strict";

/** @typedef {import("./connection.cjs").Connection} Connection */
/** @typedef {import("./connection.cjs").Remote} Remote */
/** A model's file and those beside it. `read` takes a path from the model's folder, or nothing for
 * the model, and gives bytes that nobody else has.
 * @typedef {{path: string, read(name?: string): Promise<Uint8Array>}} Files */

const MISSING_FILE = /cannot open '(.+)': No such file or directory$/s;
const MISSING_WEIGHTS = /is missing: expected '(.*)\.(safetensors|manifest\.json)'.* the graph$/s;

/** The names, from `folder`, of which the engine's error asks for one. A graph's weights have those
 * of weights_read.c, in its order. @param {Error} error @param {string} folder */
function namesWanted({ message }, folder) {
  const [, stem, kind] = MISSING_WEIGHTS.exec(message) ?? [];
  if (kind === "manifest.json") return [`${stem}.${kind}`, kind];
  if (kind) return [stem, "model"].flatMap((name) => [`${name}.${kind}`, `${name}.weights`]);
  const path = MISSING_FILE.exec(message)?.[1];
  return path?.startsWith(folder) ? [path.slice(folder.length)] : [];
}

/** Reads the first that is there, or fails as the first did.
 * @param {Files} files @param {string[]} names @returns {Promise<[string, Uint8Array]>} */
async function readFirst(files, [name, ...others]) {
  try {
    return [name, await files.read(name)];
  } catch (error) {
    if (/** @type {Error} */ (error)?.name !== "NotFoundError" || others.length === 0) throw error;
    return readFirst(files, others).catch((later) => {
      throw later?.name === "NotFoundError" ? error : later;
    });
  }
}

/** @param {Connection} connection @param {string} name @param {unknown} source
 * @param {object} options @param {import("./connection.cjs").Extras} extras */
async function askForModel(connection, name, source, options, extras) {
  const remote = connection.remote();
  // The worker's files last no longer than it does, so a cache of models would gain nothing.
  const args = [source, { ...options, cache: undefined }];
  const loaded = await connection.ask(name, args, { ...extras, makes: [remote] });
  return { ...loaded, handle: { remote } };
}

/** Only the engine can tell which other files a model has, so it tries until it misses none.
 * @param {import("./engine.cjs").Engine} engine @param {Files} files @param {object} options
 * @param {object} [ticket] */
async function loadFiles(engine, files, options, ticket) {
  const [connection, model] = await Promise.all([engine.connect(), files.read()]);
  const folder = files.path.slice(0, files.path.lastIndexOf("/") + 1);
  /** @type {Map<string, Remote>} */
  const sent = new Map();
  /** @param {string} path @param {Uint8Array} bytes */
  const send = (path, bytes) => {
    const remote = connection.remote();
    connection.tell("keepBytes", [bytes], { makes: [remote], transfer: [bytes.buffer] });
    sent.set(path, remote);
  };
  try {
    for (send(files.path, model); ;) {
      try {
        return await askForModel(connection, "loadFiles", [...sent], options, { ticket });
      } catch (error) {
        const names = namesWanted(/** @type {Error} */ (error), folder);
        if (names.length === 0 || names.some((name) => sent.has(folder + name))) throw error;
        const [name, bytes] = await readFirst(files, names);
        send(folder + name, bytes);
      }
    }
  } finally {
    for (const remote of sent.values()) connection.forget(remote);
  }
}

/** @param {import("./engine.cjs").Engine} engine @param {import("./engine.cjs").Host} host */
const loadingFunctions = (engine, { filesAt }) => ({
  /** @param {Files} files @param {object} options @param {object} [ticket] */
  loadDownload: (files, options, ticket) => loadFiles(engine, files, options, ticket),

  /** @param {string | Uint8Array} source @param {import("../node/lib/addon.cjs").LoadOptions} options
   * @param {object} [ticket] */
  async loadSession(source, options, ticket) {
    if (options.session?.tracePrefix !== undefined) {
      throw new DOMException("the WebAssembly build cannot write a trace", "NotSupportedError");
    }
    if (typeof source === "string" && filesAt) {
      return loadFiles(engine, filesAt(source), options, ticket);
    }
    const transfer = [/** @type {Uint8Array} */ (source).buffer];
    return askForModel(await engine.connect(), "loadSession", source, options, {
      transfer,
      ticket,
    });
  },
});

module.exports = { loadingFunctions };
