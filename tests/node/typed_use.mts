// Compiled by `make lint`, to check the declarations as a user meets them.
import { type MLConv2dOptions, type MapOutput, type StringOutput, loadModel } from "weftnn";
import { Tensor, memoryInUse, setMemoryLimit } from "weftnn";
import "weftnn/global";
import * as ort from "weftnn/onnxruntime";

const context: MLContext = await navigator.ml.createContext({ powerPreference: "low-power" });
const builder = new MLGraphBuilder(context);
const x = builder.input("x", { dataType: "float32", shape: [1, 2, 2, 2] });
const options: MLConv2dOptions = { inputLayout: "nhwc", strides: [1, 1] };
const [y] = builder.split(builder.conv2d(x, x, options), 1);
await builder.build({ y: builder.clamp(y, { minValue: 0n }) });
context.opSupportLimits().conv2d.bias.rankRange.max satisfies number;
// @ts-expect-error: no such layout
builder.conv2d(x, x, { inputLayout: "chwn" });

const model = await loadModel(new URL("file:///model.onnx"), { dims: { batch: 1 } });
(await model.run({ x: new Float32Array(4) })).y.shape satisfies number[];
const scored = await model.run<{ label: StringOutput; scores: MapOutput[] }>({
  text: ["a"],
  counts: new Map([[1n, 0.5]]),
  items: [new Float32Array(1)],
  absent: null,
});
scored.label.data[0] satisfies string;
const state = model.tie({ present: "past" });
await state.write("past", await state.read("past"));
await state.run({}, { signal: AbortSignal.timeout(9), timeout: 5 });
setMemoryLimit(memoryInUse() * 2);

const settings: ort.InferenceSession.SessionOptions = { executionProviders: [{ name: "cuda", deviceId: 1 }, "cpu"] };
const session: ort.InferenceSession = await ort.InferenceSession.create("model.onnx", settings);
const ids: ort.Tensor = new ort.Tensor("int64", [1n, 2n], [1, 2]);
const feeds: Record<string, ort.Tensor> = { ids, text: new ort.Tensor(["a"]) };
(await session.run(feeds, ["y"], { timeout: 5 })).y.dims satisfies readonly number[];
new ort.Tensor(new Float32Array(1)).type satisfies "float32";
const [first] = session.inputMetadata;
if (first.isTensor) first.shape satisfies readonly (number | string)[];
// @ts-expect-error: the wrong array
new ort.Tensor("float32", new Int32Array(1));
ort.Tensor satisfies typeof Tensor;
