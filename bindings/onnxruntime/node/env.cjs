// ONNX Runtime's global flags. Programs set those of other back ends too, which have no effect.
"use strict";

const addon = require("../../node/lib/addon.cjs");
const idl = require("../../node/lib/idl.cjs");

/** The release of ONNX Runtime whose interface this is, marked as weftnn's. */
const VERSION = "1.32.0+weftnn";

const level = idl.enumeration(["verbose", "info", "warning", "error", "fatal"]);
let logLevel = "warning";

const env = {
  versions: Object.freeze({ common: VERSION, node: VERSION, weftnn: addon.version() }),
  wasm: {},
  webgl: {},
  webgpu: {},
  get logLevel() {
    return logLevel;
  },
  set logLevel(value) {
    if (value !== undefined) logLevel = level(value, "logLevel");
  },
};

module.exports = { env };
