// onnxruntime-node's interface. It is CommonJS, so that `require` and `import` give the same objects.
"use strict";

const { env } = require("./env.cjs");
const { listSupportedBackends } = require("./options.cjs");
const { InferenceSession } = require("./session.cjs");
const { Tensor } = require("./tensor.cjs");

module.exports = { InferenceSession, Tensor, env, listSupportedBackends };
