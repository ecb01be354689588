// CommonJS, so that `require` and `import` give the same objects.
"use strict";

// ONNX Runtime's names are here too, so that the package can be installed as onnxruntime-node.
const {
  InferenceSession,
  Tensor,
  env,
  listSupportedBackends,
} = require("../../onnxruntime/node/index.cjs");
const { engine = "native" } = require("./addon.cjs");
const { MLGraphBuilder, MLOperand } = require("./builder.cjs");
const { ML, MLContext, ml } = require("./context.cjs");
const { loadModel, memoryInUse, setMemoryLimit } = require("./model.cjs");
const { MLGraph, MLTensor } = require("./resources.cjs");

module.exports = {
  InferenceSession,
  ML,
  MLContext,
  MLGraph,
  MLGraphBuilder,
  MLOperand,
  MLTensor,
  Tensor,
  engine,
  env,
  listSupportedBackends,
  loadModel,
  memoryInUse,
  ml,
  setMemoryLimit,
};
