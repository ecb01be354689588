// Where the package's other files are. Bundlers look for exactly this form, and copy the files.

/** Vite's development server serves a copy of the module from its cache, without them.
 * @param {URL} url */
const outOfCache = (url) =>
  new URL(url.href.replace(/\/node_modules\/\.vite\/deps\//, "/node_modules/weftnn/build-wasm/"));

export const files = {
  plain: outOfCache(new URL("./weftnn.wasm", import.meta.url)),
  relaxed: outOfCache(new URL("./weftnn-relaxed.wasm", import.meta.url)),
  worker: outOfCache(new URL("./weftnn-worker.js", import.meta.url)),
};
