// Compiled by `make lint`, to check the declarations as a user meets them.
import { type MLConv2dOptions, type MapOutput, type StringOutput, loadModel } from "weftnn";
import "weftnn/global";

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
