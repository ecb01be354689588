// In a page: small uses of the package.
export const DIGITS = "/examples/digits/model.onnx";

/** Gives [2, 3] through navigator.ml. */
export async function addOne() {
  const context = await navigator.ml.createContext();
  const builder = new MLGraphBuilder(context);
  const type = { dataType: "float32", shape: [2] };
  const sum = builder.add(builder.input("x", type), builder.constant("float32", 1));
  const graph = await builder.build({ y: sum });
  const x = await context.createTensor({ ...type, writable: true });
  const y = await context.createTensor({ ...type, readable: true });
  context.writeTensor(x, Float32Array.of(1, 2));
  context.dispatch(graph, { x }, { y });
  return [...new Float32Array(await context.readTensor(y))];
}

/** Gives 1, for a picture of an upright stroke. */
export async function classify(model) {
  const picture = new Float32Array(256).map((_, i) => (i % 16 >= 6 && i % 16 <= 9 ? 0 : 1));
  const { data } = (await model.run({ picture })).probabilities;
  return data.indexOf(Math.max(...data));
}

export const failureOf = (promise) =>
  promise.then(
    () => "no failure",
    (error) => `${error.name}: ${error.message}`,
  );
