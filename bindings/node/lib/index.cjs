// CommonJS, so that `require` and `import` give the same objects.
"use strict";

const { MLGraphBuilder, MLOperand } = require("./builder.cjs");
const { ML, MLContext, ml } = require("./context.cjs");
const { loadModel } = require("./model.cjs");
const { MLGraph, MLTensor } = require("./resources.cjs");

module.exports = { ML, MLContext, MLGraph, MLGraphBuilder, MLOperand, MLTensor, loadModel, ml };
