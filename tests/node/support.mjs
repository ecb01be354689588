import { MLGraphBuilder, ml } from "weftnn";

export const PAIR = { dataType: "float32", shape: [2] };
export const DIGITS = new URL("../../examples/digits/model.onnx", import.meta.url);

/** A context with a graph from `x` to `y`, and a tensor for each. By default it adds one. */
export async function setUp(type = PAIR, define = (b, x) => b.add(x, b.constant("float32", 1))) {
  const context = await ml.createContext({ accelerated: false });
  const builder = new MLGraphBuilder(context);
  const graph = await builder.build({ y: define(builder, builder.input("x", type)) });
  const create = () => context.createTensor({ ...type, readable: true, writable: true });
  const read = async (tensor) => [...new Float32Array(await context.readTensor(tensor))];
  return { context, builder, graph, x: await create(), y: await create(), read };
}

/** The same, with a dispatch of many steps. */
export const setUpSlow = () =>
  setUp({ dataType: "float32", shape: [256, 256] }, (builder, x) =>
    Array.from({ length: 40 }).reduce((product) => builder.matmul(product, x), x),
  );
