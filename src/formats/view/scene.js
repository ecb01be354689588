// Draws one graph, and moves the camera over it. The model's text only ever becomes text nodes.
/* global byId, kindOf, layOut, network, totalSeconds */
/* exported add, shareOf, sourcesOf, drawGraph, markBoxes, markEdges, bringIntoView, fit */
/* exported placeOf, dragged */

/**
 * @typedef {object} Drawn
 * @property {number} x
 * @property {number} y
 * @property {number} width
 * @property {Element} shape
 * @property {Cell[]} lane Its own cell comes first.
 * @property {Cell[]} readers
 */

const BOX_HEIGHT = 36;
const LAYER_PITCH = 62;
const MAX_CAPTION_WIDTH = 240;
const MAX_CAPTION_LETTERS = 80;
const CAPTION_FONTS = ["600 12px system-ui, sans-serif", "10px monospace"];

const canvas = byId("canvas");
const scene = byId("scene");
const camera = { x: 0, y: 0, scale: 1 };
const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);
/** @type {Map<Box, Drawn>} */
const drawn = new Map();

/** @param {Box} box Of the graph that is shown. */
const placeOf = (box) => /** @type {Drawn} */ (drawn.get(box));

/** @param {number} seconds */
const shareOf = (seconds) => `${((100 * seconds) / totalSeconds || 0).toFixed(1)}%`;

/** @param {Box} box */
const sourcesOf = ({ inputs, graph }) => [
  ...new Set(inputs.flatMap(({ value }) => graph.producers.get(value) ?? [])),
];

/** @type {(parent: Element, tag: string, attributes?: object, text?: string) => Element} */
function add(parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function moveCamera() {
  scene.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
  scene.classList.toggle("far", camera.scale < 0.3);
}

/** @type {(x: number, y: number, scale: number) => void} */
function lookAt(x, y, scale) {
  camera.scale = scale;
  camera.x = canvas.clientWidth / 2 - x * scale;
  camera.y = canvas.clientHeight / 2 - y * scale;
  moveCamera();
}

/** @param {number} factor */
function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(Math.max(camera.scale * factor, 0.0001), 4);
  camera.x = x - ((x - camera.x) * scale) / camera.scale;
  camera.y = y - ((y - camera.y) * scale) / camera.scale;
  camera.scale = scale;
  moveCamera();
}

function fit() {
  const { x, y, width, height } = /** @type {SVGGElement} */ (
    document.querySelector("#scene")
  ).getBBox();
  const scale = 0.95 * Math.min(canvas.clientWidth / width, canvas.clientHeight / height, 1.5);
  lookAt(x + width / 2, y + height / 2, scale);
}

/**
 * Moves the camera only if the box is hard to see.
 * @param {Box} box
 */
function bringIntoView(box) {
  const { x, y, width } = placeOf(box);
  /** @type {(middle: number, size: number, room: number) => boolean} */
  const fits = (middle, size, room) =>
    Math.abs(middle - room / 2) < (room - size * camera.scale) / 2;
  const isSeen =
    fits(camera.x + x * camera.scale, width, canvas.clientWidth) &&
    fits(camera.y + y * camera.scale, 2 * LAYER_PITCH, canvas.clientHeight);
  if (camera.scale < 0.6) lookAt(x, y, 1);
  else if (!isSeen) lookAt(x, y, camera.scale);
}

/**
 * Cuts the text to the width that a box allows, as measured in its font.
 * @type {(whole: string, font: string) => {text: string, width: number}}
 */
function caption(whole, font) {
  ruler.font = font;
  const letters = [...whole];
  for (let count = Math.min(letters.length, MAX_CAPTION_LETTERS); ; count--) {
    const text = letters.slice(0, count).join("") + (count < letters.length ? "…" : "");
    const { width } = ruler.measureText(text);
    if (width <= MAX_CAPTION_WIDTH) return { text, width };
  }
}

/** @param {Box} box */
function captionsOf({ op, kind, label, inputs, outputs, unsupported, seconds }) {
  const [use] = outputs.length > 0 ? outputs : inputs;
  const title = ((kind === "port" && label) || op) + (seconds ? ` ${shareOf(seconds)}` : "");
  const shape = use ? network.values[use.value].shape : "";
  return [title, unsupported ? "unsupported" : shape].map((text, line) =>
    caption(text, CAPTION_FONTS[line]),
  );
}

/** @type {(parent: Element, box: Box, lane: Cell[], lines: {text: string}[], heat: number) => Element} */
function drawBox(parent, box, lane, lines, heat) {
  const [{ x, layer, width }] = lane;
  const y = layer * LAYER_PITCH;
  const shape = add(parent, "g", {
    class: `node ${kindOf(box)}${box.unsupported ? " unsupported" : ""}${totalSeconds ? " timed" : ""}`,
    transform: `translate(${x} ${y})`,
    style: `--heat:${heat}`,
  });
  const rx = box.kind === "port" ? BOX_HEIGHT / 2 : 5;
  add(shape, "rect", { x: -width / 2, y: -BOX_HEIGHT / 2, width, height: BOX_HEIGHT, rx });
  add(shape, "text", { class: "op", y: -2, style: `font:${CAPTION_FONTS[0]}` }, lines[0].text);
  add(shape, "text", { y: 12, style: `font:${CAPTION_FONTS[1]}` }, lines[1].text);
  drawn.set(box, { x, y, width, shape, lane, readers: [] });
  return shape;
}

/** @param {Cell} cell Edges leave a box at its bottom, and pass a lane's stop at its middle. */
const exitOf = ({ x, layer, width }) => `${x} ${layer * LAYER_PITCH + (width && BOX_HEIGHT / 2)}`;

/** @type {(from: Cell, to: Cell) => string} */
function curve(from, { x, layer, width }) {
  const y = layer * LAYER_PITCH;
  const bend = y - LAYER_PITCH / 2;
  return `C${from.x} ${bend} ${x} ${bend} ${x} ${y - (width && BOX_HEIGHT / 2)}`;
}

/**
 * The edges from a box to these readers: the lane once, and a branch from it for each.
 * @type {(lane: Cell[], readers: Cell[]) => string}
 */
function edgesPath(lane, readers) {
  let branches = "";
  let end = 0;
  for (const reader of readers) {
    const stop = Math.min(reader.layer - lane[0].layer, lane.length) - 1;
    branches += `M${exitOf(lane[stop])}${curve(lane[stop], reader)}m-3 -5l3 5l3 -5`;
    end = Math.max(end, stop);
  }
  const curves = lane.slice(1, end + 1).map((cell, above) => curve(lane[above], cell));
  return `M${exitOf(lane[0])}${curves.join("")}${branches}`;
}

/**
 * Replaces the scene, and looks at its top.
 * @type {(graph: Graph, onClick: (box: Box) => void) => void}
 */
function drawGraph({ boxes }, onClick) {
  const captions = boxes.map(captionsOf);
  const widths = captions.map(([title, shape]) => 24 + Math.max(title.width, shape.width, 44));
  const sources = boxes.map((box) => sourcesOf(box).map((source) => source.index));
  const lanes = layOut(widths, sources);
  const slowest = boxes.reduce((most, box) => Math.max(most, box.seconds), 0);
  scene.replaceChildren();
  drawn.clear();
  const [edges, nodes] = [add(scene, "g"), add(scene, "g")];
  for (const [index, box] of boxes.entries()) {
    const shape = drawBox(nodes, box, lanes[index], captions[index], box.seconds / slowest || 0);
    shape.addEventListener("click", () => dragged || onClick(box));
    for (const source of sources[index]) placeOf(boxes[source]).readers.push(lanes[index][0]);
  }
  for (const { lane, readers } of drawn.values()) {
    if (readers.length > 0) add(edges, "path", { class: "edge", d: edgesPath(lane, readers) });
  }
  add(edges, "path", { id: "selected-edges" });
  const seen = [...drawn.values()].filter(({ y }) => y < canvas.clientHeight - LAYER_PITCH);
  const middle = seen.reduce((sum, { x }) => sum + x, 0) / seen.length;
  const [top = 0] = seen
    .flatMap(({ x, y }) => (y === 0 ? x : []))
    .sort((a, b) => Math.abs(a - middle) - Math.abs(b - middle));
  const reach = Math.max(canvas.clientWidth - MAX_CAPTION_WIDTH, 0) / 2;
  const x = Math.min(Math.max(middle, top - reach), top + reach) || 0;
  lookAt(x, canvas.clientHeight / 2 - LAYER_PITCH, 1);
}

/**
 * Gives the class to just these boxes, as far as they are in the scene.
 * @type {(name: string, boxes: Box[]) => void}
 */
function markBoxes(name, boxes) {
  for (const element of scene.querySelectorAll(`.${name}`)) element.classList.remove(name);
  for (const box of boxes) drawn.get(box)?.shape.classList.add(name);
}

/** @param {Box} [box] Just the edges into it and out of it stand out. */
function markEdges(box) {
  const paths = [];
  if (box) {
    const { lane, readers } = placeOf(box);
    paths.push(edgesPath(lane, readers));
    for (const source of sourcesOf(box)) paths.push(edgesPath(placeOf(source).lane, [lane[0]]));
  }
  byId("selected-edges").setAttribute("d", paths.join(""));
}

let dragged = false;
/** Where each pointer that is down was last seen. @type {Map<number, PointerEvent>} */
const pointers = new Map();

/** @type {(a: PointerEvent, b: PointerEvent) => number} */
const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

canvas.addEventListener("pointerdown", (event) => {
  pointers.set(event.pointerId, event);
  dragged = false;
});
addEventListener("pointerup", (event) => pointers.delete(event.pointerId));
addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
addEventListener("pointermove", (event) => {
  const last = pointers.get(event.pointerId);
  if (!last || (!dragged && distance(last, event) < 4)) return;
  const other = [...pointers.values()].find((pointer) => pointer !== last);
  if (other) zoom(distance(event, other) / distance(last, other) || 1);
  camera.x += (event.clientX - last.clientX) / pointers.size;
  camera.y += (event.clientY - last.clientY) / pointers.size;
  pointers.set(event.pointerId, event);
  dragged = true;
  moveCamera();
});
canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const { left, top } = canvas.getBoundingClientRect();
    if (event.ctrlKey || event.metaKey) {
      return zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
    }
    camera.x -= event.deltaX;
    camera.y -= event.deltaY;
    moveCamera();
  },
  { passive: false },
);
