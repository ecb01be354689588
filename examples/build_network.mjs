// WebNN as a browser has it: computes relu(x * 2) and prints [ 0, 4, 0, 8 ].
import { MLGraphBuilder, ml } from "weftnn";

const context = await ml.createContext();
const builder = new MLGraphBuilder(context);
const type = { dataType: "float32", shape: [2, 2] };
const doubled = builder.mul(builder.input("x", type), builder.constant("float32", 2));
const graph = await builder.build({ y: builder.relu(doubled) });

const x = await context.createTensor({ ...type, writable: true });
const y = await context.createTensor({ ...type, readable: true });
context.writeTensor(x, new Float32Array([-1, 2, -3, 4]));
context.dispatch(graph, { x }, { y });
console.log([...new Float32Array(await context.readTensor(y))]);
