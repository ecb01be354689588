// The panel beside the graph: an overview, or all that is known of one box.
/* global add, byId, everyNode, follow, graphs, network, searchFor, shareOf, totalSeconds */
/* global unplacedSeconds */
/* exported showDetails */

const SLOWEST_SHOWN = 10;

const details = byId("details");

/** @param {number} x */
const figure = (x) => String(Number.isSafeInteger(x) ? x : Number(x.toPrecision(5)));

/** @param {number} seconds */
const timeText = (seconds) => `${shareOf(seconds)}, ${Number((seconds * 1e3).toPrecision(3))} ms`;

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Value} value */
const typeText = ({ type, shape }) => `${type} ${shape}`.trim();

/** @type {(parent: Element, text: string, onClick: () => void) => void} */
function addLink(parent, text, onClick) {
  add(parent, "button", {}, text).addEventListener("click", onClick);
}

/** @type {(parent: Element, prefix: string, box: Box) => void} */
function addBoxLink(parent, prefix, box) {
  addLink(parent, `${prefix}${box.op} ${box.label}`.trim(), () => follow(box.graph, box));
}

/**
 * Gives the row's right side, which takes more.
 * @type {(name: string, text: string, onClick?: () => void) => Element}
 */
function addRow(name, text, onClick) {
  const row = add(details, "div", { class: onClick ? "row even" : "row" });
  if (onClick) addLink(row, name, onClick);
  else add(row, "span", {}, name);
  const side = add(row, "div");
  add(side, "code", {}, text);
  return side;
}

/** @type {<T>(heading: string, members: T[], show: (member: T) => void) => void} */
function addSection(heading, members, show) {
  if (members.length > 0) add(details, "h3", {}, heading);
  members.forEach(show);
}

/** @type {(parent: Element, spread: Spread) => void} */
function addSpread(parent, { low, high, mean, bins }) {
  add(parent, "code", {}, `range ${figure(low)} to ${figure(high)}\nmean ${figure(mean)}`);
  if (low === high) return;
  const chart = add(parent, "div", { class: "histogram", role: "img", "aria-label": "Histogram" });
  const width = (high - low) / bins.length;
  for (const [bin, count] of bins.entries()) {
    add(chart, "i", {
      // A bin that holds a lone outlier must still show.
      style: `height:${count && Math.max((100 * count) / Math.max(...bins), 3)}%`,
      title: `${count} from ${figure(low + bin * width)} to ${figure(low + (bin + 1) * width)}`,
    });
  }
}

/** @param {Use} use */
function addValue({ role, value }) {
  const { name, elements, spread, notFinite } = network.values[value];
  const lines = [typeText(network.values[value]), name === role ? "" : name, elements];
  const side = addRow(role, lines.filter(Boolean).join("\n"));
  if (spread) addSpread(side, spread);
  if (notFinite) add(side, "code", {}, `${notFinite} NaN or infinite`);
  return side;
}

/** @type {(box: Box, use: Use) => void} */
function addInput(box, use) {
  const side = addValue(use);
  const producer = box.graph.producers.get(use.value);
  if (producer) return addBoxLink(side, "from ", producer);
  const others = (box.graph.consumers.get(use.value) ?? []).filter((other) => other !== box);
  if (others.length === 0) return;
  const list = add(side, "details");
  add(list, "summary", {}, `Shared with ${others.length} more`);
  for (const other of others) addBoxLink(list, "", other);
}

/** @param {Box} box */
function showBox(box) {
  const { op, label, origin, graph } = box;
  add(details, "h2", {}, op);
  add(details, "p", {}, label);
  if (box.unsupported) add(details, "p", { class: "note" }, "weftnn does not support this node.");
  if (origin) addRow("From ONNX", origin);
  if (box.seconds)
    addRow("Time", [timeText(box.seconds), ...box.steps.map((step) => step.kernel)].join("\n"));
  addSection("Inputs", box.inputs, (use) => addInput(box, use));
  addSection("Outputs", box.outputs, (use) => {
    const side = addValue(use);
    for (const consumer of graph.consumers.get(use.value) ?? []) addBoxLink(side, "to ", consumer);
  });
  addSection("Options", Object.entries(box.options), ([name, option]) => {
    if (typeof option === "string") addRow(name, option);
    else addRow(name, "a nested graph", () => follow(graphs[option]));
  });
}

function formText() {
  if (network.isOnnx) {
    return (
      "These are the file's own ONNX nodes, other than constants, with the shapes that it " +
      "declares. weftnn has no WebNN form for the whole model."
    );
  }
  const form = "This is the model's WebNN form, with weftnn's extensions.";
  if (network.onnxNodes === undefined) return form;
  return (
    `${form} It comes from ${counted(network.onnxNodes, "ONNX node")}: constants and arithmetic ` +
    "on shapes are folded away, and some operators become several."
  );
}

function showTimes() {
  const timed = everyNode.filter((box) => box.seconds).sort((a, b) => b.seconds - a.seconds);
  addSection("Slowest nodes", timed.slice(0, SLOWEST_SHOWN), (box) => {
    addBoxLink(addRow(timeText(box.seconds), ""), "", box);
  });
  if (unplacedSeconds) addRow(timeText(unplacedSeconds), "in steps that belong to no node");
  add(details, "p", {}, "Nodes that run as one step have its time at one of them.");
}

/** @type {(heading: string, nodes: Box[]) => void} */
function showOperators(heading, nodes) {
  /** @type {Map<string, {count: number, seconds: number}>} */
  const sums = new Map();
  for (const { op, steps } of nodes) {
    const { count, seconds } = sums.get(op) ?? { count: 0, seconds: 0 };
    sums.set(op, { count: count + 1, seconds: steps.reduce((sum, s) => sum + s.seconds, seconds) });
  }
  const sorted = [...sums].sort(([, a], [, b]) => b.seconds - a.seconds || b.count - a.count);
  addSection(heading, sorted, ([op, { count, seconds }]) => {
    addRow(op, count + (seconds ? ` (${timeText(seconds)})` : ""), () => searchFor(`op:${op}`));
  });
}

/** @param {Graph} graph */
function showOverview(graph) {
  const { owner, boxes } = graph;
  const nodes = owner ? boxes.filter((box) => box.kind !== "port") : everyNode;
  add(details, "h2", {}, counted(nodes.length, "node"));
  if (owner) {
    addBoxLink(details, "Part of ", owner);
  } else {
    add(details, "p", {}, formText());
    if (network.note) add(details, "p", { class: "note" }, network.note);
    const refused = nodes.filter((box) => box.unsupported);
    addSection("Unsupported", refused, (box) => addBoxLink(details, "", box));
    if (totalSeconds) showTimes();
  }
  for (const side of ["Input", "Output"]) {
    const ports = boxes.filter(({ kind, op }) => kind === "port" && op === side.toLowerCase());
    addSection(`${side}s`, ports, (box) => {
      const [{ value }] = [...box.inputs, ...box.outputs];
      addRow(box.label || box.op, typeText(network.values[value]), () => follow(graph, box));
    });
  }
  if (!owner) showOperators("Operators", nodes);
  const keys = [
    ["↓ ↑", "to a consumer or a source"],
    ["← →", "to the other consumers or sources"],
    ["Enter", "into a nested graph"],
    ["+ −", "zoom, as Ctrl+scroll and pinching do"],
    ["Escape", "to the overview"],
  ];
  addSection("Keys", keys, ([key, effect]) => addRow(key, effect));
}

/** @type {(graph: Graph, box?: Box) => void} */
function showDetails(graph, box) {
  const hadFocus = details.contains(document.activeElement);
  details.replaceChildren();
  details.scrollTop = 0;
  if (box) showBox(box);
  else showOverview(graph);
  if (hadFocus) byId("canvas").focus();
}
