/** A file that tests/python/node_models.py wrote. */
export const modelFile = (name) => `${process.env.WEFT_NODE_MODELS}/${name}`;
