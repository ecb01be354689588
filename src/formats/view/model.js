// The model that page.c wrote into the page, with its nodes linked to each other and to their times.
/* exported byId, network, graphs, everyNode, totalSeconds, unplacedSeconds, kindOf, findBoxes */

/**
 * @typedef {{low: number, high: number, mean: number, bins: number[]}} Spread Of finite elements.
 * @typedef {{elements?: string, spread?: Spread, notFinite?: number}} Content A constant's.
 * @typedef {Content & {name: string, type: string, shape: string}} Value
 * @typedef {{role: string, value: number}} Use
 * @typedef {{kernel: string, label: string, seconds: number, depth: number, isProduct: boolean}} Step
 */

/**
 * @typedef {object} Entry A node as it is written.
 * @property {string} op
 * @property {string} label
 * @property {Use[]} inputs
 * @property {Use[]} outputs
 * @property {Record<string, string | number>} options A number is the index of a nested graph.
 * @property {string} [kind] Picks the tint, in place of `op`.
 * @property {string} [origin] The ONNX operator that it came from.
 * @property {boolean} [unsupported]
 */

/**
 * @typedef {object} Network
 * @property {string} title
 * @property {string} note
 * @property {Value[]} values
 * @property {{inputs: Use[], nodes: Entry[], outputs: Use[]}[]} graphs Each before those in it.
 * @property {Step[]} steps
 * @property {number} [onnxNodes] How many the outputs need, with functions expanded.
 * @property {boolean} [isOnnx] The nodes are the file's own.
 */

/**
 * A node or a port. Its `seconds` include those of the graphs in it.
 * @typedef {Entry & {graph: Graph, index: number, steps: Step[], seconds: number}} Box
 */

/**
 * @typedef {object} Graph
 * @property {number} index
 * @property {string} name
 * @property {Box} [owner]
 * @property {Box[]} boxes Inputs, nodes and outputs, each after its sources.
 * @property {Map<number, Box>} producers By value.
 * @property {Map<number, Box[]>} consumers
 */

/** @type {[RegExp, string][]} */
const KINDS = [
  [/^port$/, "port"],
  [/^(conv|matmul|gemm|attention|lstm|gru|rnn)/i, "product"],
  [/Normalization$|^softmax|^reduce|Pool/i, "reduction"],
  [/^(reshape|transpose|concat|split|slice|expand|gather|scatter|pad|tile|cast|dims)/i, "movement"],
  [/elu|^(activation|sigmoid|tanh|hard|soft|clamp|erf)/i, "activation"],
];

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @param {Entry} box */
const kindOf = ({ kind, op }) =>
  KINDS.find(([pattern]) => pattern.test(kind ?? op))?.[1] ?? "other";

/** @type {Network} */
const network = JSON.parse(byId("model").textContent ?? "");

/** @type {<K, V>(lists: Map<K, V[]>, key: K, member: V) => void} */
function addTo(lists, key, member) {
  const list = lists.get(key) ?? [];
  if (list.at(-1) !== member) list.push(member);
  lists.set(key, list);
}

/** @type {(op: string, side: string) => (use: Use) => Entry} */
const port = (op, side) => (use) => ({
  op,
  kind: "port",
  label: use.role,
  inputs: [],
  outputs: [],
  options: {},
  [side]: [use],
});

/**
 * The reason why a model does not load may name a node whose operator is otherwise supported, or a
 * value that it reads.
 * @param {Entry} box
 */
const isBlamed = ({ op, label, inputs }) =>
  network.note.includes(`${op.split(".").at(-1)} node '${label}'`) ||
  inputs.some(({ value }) =>
    ["tensor", "input"].some((kind) =>
      network.note.startsWith(`${kind} '${network.values[value].name}':`),
    ),
  );

const graphs = network.graphs.map(({ inputs, nodes, outputs }, index) => {
  /** @type {Graph} */
  const graph = {
    index,
    name: network.title,
    boxes: [],
    producers: new Map(),
    consumers: new Map(),
  };
  const readers = [...nodes, ...outputs.map(port("output", "inputs"))];
  const read = new Set(readers.flatMap((entry) => entry.inputs.map((use) => use.value)));
  // A nested graph is handed all that its node reads, and may need only a part.
  const needed = inputs.filter(({ value }) => index === 0 || read.has(value));
  for (const entry of [...needed.map(port("input", "outputs")), ...readers]) {
    const box = { ...entry, graph, index: graph.boxes.length, steps: [], seconds: 0 };
    box.unsupported ||= isBlamed(box);
    graph.boxes.push(box);
    for (const { value } of box.outputs) graph.producers.set(value, box);
    for (const { value } of box.inputs) addTo(graph.consumers, value, box);
  }
  return graph;
});

const everyBox = graphs.flatMap((graph) => graph.boxes);
const everyNode = everyBox.filter((box) => box.kind !== "port");

for (const owner of everyNode) {
  for (const [name, option] of Object.entries(owner.options)) {
    if (typeof option === "string") continue;
    Object.assign(graphs[option], { owner, name: `${owner.graph.name} › ${name}` });
  }
}

/**
 * One node of a file may have become several here, which share its label.
 * @type {(step: Step, namesakes: Box[]) => Box | undefined}
 */
function likeliestNode(step, namesakes) {
  /** @param {Box} box */
  const likeness = (box) =>
    8 * Number(step.kernel.includes(box.op)) +
    4 * Number(step.isProduct === (kindOf(box) === "product")) +
    2 * Number(kindOf(box) !== "movement") +
    1 / (1 + box.steps.length);
  return namesakes.reduce(
    (best, box) => (likeness(box) > likeness(best) ? box : best),
    namesakes[0],
  );
}

/** Gives each step to its node, or else to the node around it. Gives the time that is left over. */
function placeSteps() {
  /** @type {Map<string, Box[]>} */
  const byLabel = new Map();
  for (const box of everyNode) if (box.label) addTo(byLabel, box.label, box);
  /** @type {(Box | undefined)[]} */
  const byDepth = [];
  let left = 0;
  for (const step of network.steps) {
    const node = likeliestNode(step, byLabel.get(step.label) ?? []) ?? byDepth[step.depth - 1];
    byDepth[step.depth] = node;
    if (node) node.steps.push(step);
    else left += step.seconds;
    for (let box = node; box; box = box.graph.owner) box.seconds += step.seconds;
  }
  return left;
}

const totalSeconds = network.steps.reduce((sum, step) => sum + step.seconds, 0);
const unplacedSeconds = placeSteps();

/** @param {string} text Without its spaces, "1,3" finds the shape [1, 3]. */
const plain = (text) => text.toLowerCase().replaceAll(" ", "");

/** @param {Box} box */
function wordsOf({ op, origin, label, inputs, outputs }) {
  const constants = inputs.map((use) => network.values[use.value]).filter((v) => v.elements);
  const values = [...constants, ...outputs.map((use) => network.values[use.value])];
  const words = [op, origin, label, ...values.flatMap((value) => [value.name, value.shape])];
  return plain(words.join("\n"));
}

/**
 * The boxes of all graphs that hold the text, or that have just the operator after "op:". If none
 * has it, that is the ONNX operator which they came from, with or without its domain.
 * @param {string} query
 */
function findBoxes(query) {
  const wanted = plain(query.trim());
  if (!wanted.startsWith("op:"))
    return everyBox.filter((b) => wanted && wordsOf(b).includes(wanted));
  const isWanted = (op = "") => `.${plain(op)}`.endsWith(`.${wanted.slice("op:".length)}`);
  const found = everyNode.filter(({ op }) => `op:${plain(op)}` === wanted);
  return found.length > 0 ? found : everyNode.filter(({ op, origin }) => isWanted(origin ?? op));
}
