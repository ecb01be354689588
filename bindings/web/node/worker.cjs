// The worker's script in Node.js.
"use strict";

const path = require("node:path");
const { parentPort } = require("node:worker_threads");
const { serve } = require("../worker.cjs");

const createRuntime = require(path.join(__dirname, "../../../build-wasm/weftnn.cjs"));
parentPort?.on("message", serve(createRuntime, parentPort.postMessage.bind(parentPort)));
