// The package in a browser: Node's, without the stand-in for onnxruntime-node.
export { engine } from "../../node/lib/addon.cjs";
export { MLGraphBuilder, MLOperand } from "../../node/lib/builder.cjs";
export { ML, MLContext, ml } from "../../node/lib/context.cjs";
export { loadModel, memoryInUse, setMemoryLimit } from "../../node/lib/model.cjs";
export { MLGraph, MLTensor } from "../../node/lib/resources.cjs";
