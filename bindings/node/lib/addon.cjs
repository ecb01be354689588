// The native addon or, where that cannot be had, the same on WebAssembly.
"use strict";

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

/** The addon that was compiled here or, in a package from `make dist`, the one for this system. */
function loadNative() {
  const prebuilt = path.join(__dirname, "../../../prebuilt");
  if (!fs.existsSync(prebuilt)) return require("../../../build/weftnn.node");
  const hasMusl =
    process.platform === "linux" &&
    fs.readFileSync("/proc/self/maps", "utf8").includes("/ld-musl-");
  const cpu = os.arch().replace("x64", "x86_64").replace("arm64", "aarch64");
  const system = `${process.platform}-${cpu}-${hasMusl ? "musl" : "glibc"}`;
  return require(path.join(prebuilt, system, "weftnn.node"));
}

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
