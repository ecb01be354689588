// Runs the digit classifier on a picture of one upright stroke, and prints the digit.
import { loadModel } from "weftnn";

const model = await loadModel(new URL("digits/model.onnx", import.meta.url));
const picture = new Float32Array(16 * 16).map((_, i) => (i % 16 === 7 || i % 16 === 8 ? 1 : 0));
const { probabilities } = await model.run({ picture });
console.log(probabilities.data.indexOf(Math.max(...probabilities.data)));
