// The native addon or, where that cannot be had, the same on WebAssembly.
"use strict";

const loadNative = () => require("../../../build/weftnn.node");
const loadWasm = () => require("../../web/node/addon.cjs");

function load() {
  const wanted = process.env.WEFT_ENGINE;
  if (wanted === "native") return loadNative();
  if (wanted === "wasm") return loadWasm();
  if (wanted) throw new TypeError(`WEFT_ENGINE is '${wanted}', expected native or wasm`);
  try {
    return loadNative();
  } catch (cause) {
    const [reason] = /** @type {Error} */ (cause).message.split("\n");
    let addon;
    try {
      addon = loadWasm();
    } catch {
      throw new Error(
        "weftnn's addon could not be loaded. It is compiled by the package's install script: " +
          "allow that to run, then use `npm rebuild weftnn`.",
        { cause },
      );
    }
    process.emitWarning(
      `weftnn runs on WebAssembly, which is slower, because its native addon did not load: ${reason}`,
      { code: "WEFT_ON_WASM", detail: "Set WEFT_ENGINE=wasm to choose that without this warning." },
    );
    return addon;
  }
}

module.exports = load();
