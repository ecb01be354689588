// Classifies the digit that is drawn on the canvas.
import { loadModel } from "weftnn";
import { byId, make, say } from "./elements.mjs";

/** The model's picture is SIDE pixels square. It is drawn DETAIL times as large, and averaged. */
const [SIDE, DETAIL] = [16, 4];

/** @type {HTMLCanvasElement} */
const paper = byId("paper");
const bars = Array.from({ length: 10 }, () => make("progress", { value: 0 }));
byId("chances").append(
  ...bars.map((bar, digit) => make("li", {}, make("label", {}, `${digit}`), bar)),
);

/** Points run from 0 to 1. @type {[x: number, y: number][][]} */
let strokes = [];
let drawings = 0;

/** @param {HTMLCanvasElement} canvas @param {number[][][]} lines @param {number} pen its width */
function draw(canvas, lines, pen) {
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(canvas.width, 0, 0, canvas.height, 0, 0);
  context.clearRect(0, 0, 1, 1);
  Object.assign(context, { lineWidth: pen, lineCap: "round", lineJoin: "round" });
  for (const line of lines) {
    context.beginPath();
    for (const [x, y] of [line[0], ...line]) context.lineTo(x, y);
    context.stroke();
  }
  return context;
}

/** The model has learnt digits that fill the picture's height, in a thick pen on white. */
function makePicture() {
  const [[left, width], [top, height]] = [0, 1].map((axis) => {
    const places = strokes.flat().map((point) => point[axis]);
    return [Math.min(...places), Math.max(...places) - Math.min(...places)];
  });
  const down = 0.82 / Math.max(height, width / 2, 0.01);
  const across = Math.min(down, 0.48 / width);
  const centred = strokes.map((line) =>
    line.map(([x, y]) => [
      0.5 + (x - left - width / 2) * across,
      0.5 + (y - top - height / 2) * down,
    ]),
  );
  const side = SIDE * DETAIL;
  const large = draw(make("canvas", { width: side, height: side }), centred, 0.17);
  const { data } = large.getImageData(0, 0, side, side);
  const picture = new Float32Array(SIDE * SIDE).fill(1);
  for (let i = 0; i < side * side; i++) {
    const pixel = Math.floor(i / side / DETAIL) * SIDE + Math.floor((i % side) / DETAIL);
    picture[pixel] -= data[4 * i + 3] / 255 / DETAIL ** 2;
  }
  return picture;
}

const load = () => loadModel(new URL("../digits/model.onnx", import.meta.url));
let model = load();

async function classify() {
  const drawing = ++drawings;
  try {
    const classifier = await model.catch(() => (model = load()));
    const results = strokes.length ? await classifier.run({ picture: makePicture() }) : undefined;
    if (drawing !== drawings) return;
    const chances = Array.from(/** @type {Float32Array} */ (results?.probabilities.data ?? []));
    bars.forEach((bar, digit) => (bar.value = chances[digit] ?? 0));
    const best = Math.max(...chances);
    const verdict = `That is a ${chances.indexOf(best)} (${Math.round(100 * best)}% sure).`;
    say(byId("verdict"), results ? verdict.replace("a 8", "an 8") : "Draw one digit, 0 to 9.");
  } catch (error) {
    say(byId("verdict"), error);
  }
}

/** @param {PointerEvent} event */
function extend({ offsetX, offsetY }) {
  strokes.at(-1)?.push([offsetX / paper.clientWidth, offsetY / paper.clientHeight]);
  draw(paper, strokes, 0.05);
}

paper.onpointerdown = (event) => {
  paper.setPointerCapture(event.pointerId);
  strokes.push([]);
  extend(event);
};
paper.onpointermove = (event) => paper.hasPointerCapture(event.pointerId) && extend(event);
paper.onpointerup = paper.onpointercancel = classify;
byId("clear").onclick = () => {
  strokes = [];
  draw(paper, strokes, 0);
  classify();
};
classify();
