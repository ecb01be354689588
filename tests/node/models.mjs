/** A file that tests/python/node_models.py wrote. */
export const modelFile = (name) => `${process.env.WEFT_NODE_MODELS}/${name}`;

/** Options for a test that needs the engine to write files. */
export const WRITES_FILES = { skip: process.env.WEFT_ENGINE === "wasm" };
