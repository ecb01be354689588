// Fetching a model's files, with progress.
"use strict";

/** @typedef {import("../types/index.cjs").DownloadProgress} DownloadProgress */

/** The engine takes no larger file: protobuf's limit, and that of a block in WebAssembly. */
const MOST_BYTES = 2 ** 31 - 2 ** 21;

/** @param {URL} url @param {string} reason @param {string} name @param {unknown} [cause] */
function failure(url, reason, name, cause) {
  // A query may hold a token, and errors end up in logs.
  const shown = url.protocol.startsWith("http") ? url.origin + url.pathname : url.href.slice(0, 80);
  return Object.assign(new DOMException(`cannot download ${shown}: ${reason}`, name), { cause });
}

/** @param {number} size */
function allocate(size) {
  if (size <= MOST_BYTES) return new Uint8Array(size);
  throw new RangeError(`it has at least ${size} bytes, and the limit is 2 GiB`);
}

/** The length of a compressed response is not that of the file. Another origin may hide that it is
 * compressed, which then shows when more arrives. @param {Response} response */
const declaredSize = ({ headers }) =>
  headers.has("content-encoding") ? undefined : Number(headers.get("content-length"));

/** @param {Response} response @param {(loaded: number, total?: number) => void} report */
async function readBody(response, report) {
  let total = declaredSize(response);
  let bytes = allocate(total ?? 0);
  let loaded = 0;
  for (const reader = response.body?.getReader(); reader;) {
    const { value: chunk } = await reader.read();
    if (!chunk) break;
    const end = loaded + chunk.length;
    if (end > bytes.length) {
      const larger = allocate(Math.max(end, Math.min(2 * end, MOST_BYTES)));
      larger.set(bytes.subarray(0, loaded));
      [bytes, total] = [larger, undefined];
    }
    bytes.set(chunk, loaded);
    report((loaded = end), total);
  }
  if (loaded !== total) report(loaded, loaded);
  return loaded === bytes.length ? bytes : bytes.slice(0, loaded);
}

/** Without its escapes, since the names of a graph's weights are made from it. @param {URL} url */
function fileName({ pathname }) {
  const escaped = pathname.slice(pathname.lastIndexOf("/") + 1).slice(-1000);
  // Unlike decodeURIComponent, this takes a stray percent sign.
  const name = `${new URLSearchParams(`=${escaped.replace(/[+&]/g, encodeURIComponent)}`).get("")}`;
  return name.replace(/[/\0]/g, "_").replace(/^\.*$/, "model");
}

/** A model at a URL, and the files beside it. */
class Download {
  #url;
  #options;

  /** @param {URL} url
   * @param {{signal?: AbortSignal, onProgress?: (progress: DownloadProgress) => void}} options */
  constructor(url, options = {}) {
    this.#url = url;
    this.#options = options;
    /** What the engine calls the model. */
    this.path = `/download/${fileName(url)}`;
  }

  /** @param {string} [name] a path from the model's folder, or nothing for the model itself */
  async read(name) {
    const { signal, onProgress } = this.#options;
    const relative = name?.split("/").map(encodeURIComponent).join("/");
    if (relative && !this.#url.pathname.startsWith("/")) {
      throw failure(this.#url, `it has no folder in which to find '${name}'`, "NotFoundError");
    }
    const url = relative ? new URL(`./${relative}`, this.#url) : this.#url;
    const connection = new AbortController();
    const abort = () => connection.abort();
    signal?.throwIfAborted();
    signal?.addEventListener("abort", abort);
    let reporting = false;
    try {
      const response = await fetch(url, { signal: connection.signal });
      const { ok, status, statusText } = response;
      if (!ok) {
        const kind = status === 404 ? "NotFoundError" : "NetworkError";
        throw failure(url, `the server answered ${status} ${statusText}`.trim(), kind);
      }
      // The browser is quicker when nobody watches. A file of unknown size might never end.
      const size = declaredSize(response);
      if (!onProgress && response.type !== "cors" && size && size <= MOST_BYTES) {
        return new Uint8Array(await response.arrayBuffer());
      }
      return await readBody(response, (loaded, total) => {
        reporting = true;
        onProgress?.({ url: url.href, loaded, total });
        reporting = false;
      });
    } catch (error) {
      abort();
      signal?.throwIfAborted();
      if (reporting || error instanceof DOMException) throw error;
      const { message, cause } = /** @type {Error} */ (error);
      const reason = cause instanceof Error ? `${message}: ${cause.message}` : message;
      throw failure(
        url,
        reason,
        error instanceof RangeError ? "UnknownError" : "NetworkError",
        error,
      );
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }
}

module.exports = { Download };
