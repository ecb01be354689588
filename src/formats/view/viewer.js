// Draws the model that page.c wrote into the page. The model's text only ever becomes text nodes.
/* global layOut */

/**
 * @typedef {{name: string, type: string, shape: string, elements?: string}} Value
 * @typedef {{role: string, value: number}} Use
 * @typedef {Record<string, string | number>} Options A number is the index of a nested graph.
 * @typedef {{op: string, kind?: string, label: string}} Title A kind, if any, picks the tint.
 * @typedef {Title & {inputs: Use[], outputs: Use[], options: Options}} Box
 * @typedef {{inputs: Use[], nodes: Box[], outputs: Use[]}} Graph
 * @typedef {{box: Box, x: number, y: number, shape: Element, edges: Element[], words: string}} Drawn
 */

const BOX_HEIGHT = 36;
const LAYER_PITCH = 62;
const LETTER_WIDTH = 6.1;
const MAX_CAPTION = 36;
/** @type {[RegExp, string][]} */
const TINTS = [
  [/^(in|out)put$/, "#495057"],
  [/^(conv|matmul|gemm|attention|lstm|gru|rnn)/, "#1c6fd1"],
  [/Normalization$|^softmax|^reduce|Pool/, "#2f9e44"],
  [/^(reshape|transpose|concat|split|slice|expand|gather|scatter|pad|tile|cast|dims)/, "#a67c37"],
  [/elu|^(activation|sigmoid|tanh|hard|soft|clamp|erf)/, "#c2415d"],
  [/./, "#7960d6"],
];

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {{title: string, values: Value[], graphs: Graph[]}} */
const network = JSON.parse(byId("model").textContent ?? "");
const canvas = byId("canvas");
const scene = byId("scene");
const details = byId("details");
const camera = { x: 0, y: 0, scale: 1 };
/** The graphs that lead to the one shown. */
const trail = [{ index: 0, name: network.title }];
/** @type {Drawn[]} */
let drawn = [];
/** @type {Drawn[]} */
let matches = [];
let matchIndex = 0;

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
  const scale = Math.min(Math.max(camera.scale * factor, 0.002), 4);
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

/** @type {(name: string, text: string, onClick?: () => void) => void} */
function addRow(name, text, onClick) {
  const row = add(details, "div", { class: "row" });
  const heading = add(row, onClick ? "button" : "span", {}, name);
  if (onClick) heading.addEventListener("click", onClick);
  add(row, "code", {}, text);
}

/**
 * Each row leads to the box at the value's other end.
 * @type {(heading: string, uses: Use[], side: "inputs" | "outputs") => void}
 */
function listValues(heading, uses, side) {
  if (uses.length > 0) add(details, "h3", {}, heading);
  for (const use of uses) {
    const { name, type, shape, elements } = network.values[use.value];
    const other = drawn.find(({ box }) => box[side].some(({ value }) => value === use.value));
    const lines = [`${type} ${shape}`, name === use.role ? "" : name, elements].filter(Boolean);
    addRow(use.role, lines.join("\n"), other && (() => reveal(other)));
  }
}

function showOverview() {
  const graph = network.graphs[trail[trail.length - 1].index];
  add(details, "h2", {}, `${graph.nodes.length} nodes`);
  add(
    details,
    "p",
    {},
    "Click a node for its details. Scroll or drag to move, and Ctrl+scroll or pinch to zoom.",
  );
  listValues("Inputs", graph.inputs, "outputs");
  listValues("Outputs", graph.outputs, "inputs");
  add(details, "h3", {}, "Operators");
  const counts = new Map();
  for (const { op } of graph.nodes) counts.set(op, (counts.get(op) ?? 0) + 1);
  for (const [op, count] of [...counts].sort((a, b) => b[1] - a[1])) {
    addRow(op, String(count), () => search((byId("search").value = op)));
  }
}

/** @param {Box} box */
function showBox({ op, label, inputs, outputs, options }) {
  add(details, "h2", {}, op);
  add(details, "p", {}, label);
  listValues("Inputs", inputs, "outputs");
  listValues("Outputs", outputs, "inputs");
  if (Object.keys(options).length > 0) add(details, "h3", {}, "Options");
  for (const [name, option] of Object.entries(options)) {
    if (typeof option === "string") addRow(name, option);
    else addRow(name, "a nested graph", () => enter({ index: option, name }));
  }
}

/** @param {Drawn} [chosen] */
function select(chosen) {
  for (const element of scene.querySelectorAll(".selected")) element.classList.remove("selected");
  details.replaceChildren();
  if (!chosen) return showOverview();
  for (const element of [chosen.shape, ...chosen.edges]) element.classList.add("selected");
  showBox(chosen.box);
}

/** @param {Drawn} chosen */
function reveal(chosen) {
  select(chosen);
  lookAt(chosen.x, chosen.y, Math.max(camera.scale, 1));
}

/** @param {number} step */
function goToMatch(step) {
  matchIndex = (matchIndex + step + matches.length) % matches.length || 0;
  const found = matches.length > 0 ? `${matchIndex + 1} of ${matches.length}` : "no match";
  byId("count").textContent = byId("search").value.trim() ? found : "";
  if (matches.length > 0) reveal(matches[matchIndex]);
}

/** @param {string} query */
function search(query) {
  const wanted = query.trim().toLowerCase();
  for (const { shape } of matches) shape.classList.remove("match");
  matches = wanted ? drawn.filter(({ words }) => words.includes(wanted)) : [];
  for (const { shape } of matches) shape.classList.add("match");
  matchIndex = 0;
  goToMatch(0);
}

/** @param {Box} box */
function captionsOf({ op, label, inputs, outputs }) {
  const [use] = outputs.length > 0 ? outputs : inputs;
  const isPort = op === "input" || op === "output";
  return [(isPort && label) || op, use ? network.values[use.value].shape : ""].map((text) =>
    text.length > MAX_CAPTION ? `${text.slice(0, MAX_CAPTION - 1)}…` : text,
  );
}

/** @param {Box} box */
function widthOf(box) {
  const [title, shape] = captionsOf(box);
  return 20 + LETTER_WIDTH * Math.max(title.length * 1.3, shape.length, 8);
}

/** @type {(parent: Element, box: Box, cell: Cell) => Drawn} */
function drawBox(parent, box, { x, layer, width }) {
  const y = layer * LAYER_PITCH;
  const [title, shapeText] = captionsOf(box);
  const tint = TINTS.find(([pattern]) => pattern.test(box.kind ?? box.op))?.[1];
  const shape = add(parent, "g", {
    class: "node",
    transform: `translate(${x} ${y})`,
    style: `--tint:${tint}`,
  });
  const rx = tint === TINTS[0][1] ? BOX_HEIGHT / 2 : 5;
  add(shape, "rect", { x: -width / 2, y: -BOX_HEIGHT / 2, width, height: BOX_HEIGHT, rx });
  add(shape, "text", { class: "op", y: -2 }, title);
  add(shape, "text", { y: 12 }, shapeText);
  const names = box.inputs
    .map((use) => network.values[use.value])
    .filter((value) => value.elements);
  const values = [...names, ...box.outputs.map((use) => network.values[use.value])];
  const words = [box.op, box.label, ...values.flatMap((value) => [value.name, value.shape])];
  const result = { box, x, y, shape, edges: [], words: words.join("\n").toLowerCase() };
  shape.addEventListener("click", () => dragged || select(result));
  return result;
}

/** @param {Cell[]} cells */
function edgePath(cells) {
  const bend = (LAYER_PITCH - BOX_HEIGHT) / 2;
  let path = `M${cells[0].x} ${cells[0].layer * LAYER_PITCH + BOX_HEIGHT / 2}`;
  for (let i = 1; i < cells.length; i++) {
    const top = cells[i].layer * LAYER_PITCH - BOX_HEIGHT / 2;
    const [from, to] = [cells[i - 1].x, cells[i].x];
    const reach = i + 1 < cells.length ? BOX_HEIGHT / 2 : 0;
    path += `C${from} ${top - bend} ${to} ${top - bend} ${to} ${top + reach}`;
  }
  return `${path}m-3 -5l3 5l3 -5`;
}

function draw() {
  const graph = network.graphs[trail[trail.length - 1].index];
  /** @type {(op: string, side: string) => (use: Use) => Box} */
  const port = (op, side) => (use) => ({
    op,
    label: use.role,
    inputs: [],
    outputs: [],
    options: {},
    [side]: [use],
  });
  const boxes = [
    ...graph.inputs.map(port("input", "outputs")),
    ...graph.nodes,
    ...graph.outputs.map(port("output", "inputs")),
  ];
  const producers = new Map(
    boxes.flatMap((box, index) => box.outputs.map((use) => [use.value, index])),
  );
  const sources = boxes.map((box) => [
    ...new Set(box.inputs.flatMap((use) => producers.get(use.value) ?? [])),
  ]);
  const lanes = layOut(boxes.map(widthOf), sources);
  scene.replaceChildren();
  const [edges, nodes] = [add(scene, "g"), add(scene, "g")];
  drawn = boxes.map((box, index) => drawBox(nodes, box, lanes[index][0]));
  sources.forEach((own, index) => {
    const [cell] = lanes[index];
    for (const source of own) {
      const stops = lanes[source].slice(0, cell.layer - lanes[source][0].layer);
      const edge = add(edges, "path", { class: "edge", d: edgePath([...stops, cell]) });
      for (const end of [source, index]) drawn[end].edges.push(edge);
    }
  });
  byId("title").textContent = document.title = trail.map(({ name }) => name).join(" › ");
  byId("back").hidden = trail.length === 1;
  const first = drawn.reduce((top, other) => (other.y < top.y ? other : top));
  lookAt(first.x, first.y + canvas.clientHeight / 2 - LAYER_PITCH, 1);
  select();
  search(byId("search").value);
}

/** @param {{index: number, name: string}} nested */
function enter(nested) {
  trail.push(nested);
  draw();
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
canvas.addEventListener("click", (event) => event.target === canvas && !dragged && select());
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
byId("search").addEventListener("input", () => search(byId("search").value));
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter") goToMatch(event.shiftKey ? -1 : 1);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
});
byId("zoom-in").addEventListener("click", () => zoom(1.5));
byId("zoom-out").addEventListener("click", () => zoom(1 / 1.5));
byId("fit").addEventListener("click", fit);
byId("back").addEventListener("click", () => trail.pop() && draw());
draw();
