// Getting about: the selection, the history, searching and the keys.
/* global bringIntoView, byId, camera, canvas, dragged, drawGraph, findBoxes, fit, graphs */
/* global markBoxes, markEdges, moveCamera, placeOf, showDetails, sourcesOf, zoom */
/* exported follow, searchFor */

/**
 * An entry of the browser's history. `depth` counts the page's entries before it.
 * @typedef {{graph: number, box?: number, camera: typeof camera, depth: number}} Visit
 */

const ZOOM_STEP = 1.5;

const searchField = byId("search");
/** @type {Graph} */
let shown;
/** @type {Box | undefined} */
let selected;
let depth = 0;
/** @type {Box[]} */
let matches = [];
/** Whether a search chose the selection, so that the next match takes its place in the history. */
let isSearching = false;
/**
 * The last step up or down: left and right go through the boxes that it could have led to.
 * @type {{from: Box, down: boolean} | undefined}
 */
let lastStep;

/** @type {(graph: Graph, box?: Box) => void} */
function show(graph, box) {
  if (graph !== shown) {
    drawGraph((shown = graph), (clicked) => show(graph, clicked));
    byId("title").textContent = document.title = graph.name;
    markBoxes("match", matches);
  }
  selected = box;
  lastStep = undefined;
  isSearching = false;
  markBoxes("selected", box ? [box] : []);
  markEdges(box);
  showDetails(graph, box);
  byId("back").hidden = depth === 0;
  const place = box ? matches.indexOf(box) + 1 : 0;
  const found = place ? `${place} of ${matches.length}` : `${matches.length} found`;
  byId("count").textContent = matches.length ? found : searchField.value.trim() && "no match";
}

/** @type {(graph: Graph, box?: Box) => void} */
function reveal(graph, box) {
  show(graph, box);
  if (box) bringIntoView(box);
}

/** @returns {Visit} */
const currentVisit = () => ({ graph: shown.index, box: selected?.index, camera, depth });

/**
 * Goes there in a way that Back undoes.
 * @type {(graph: Graph, box?: Box) => void}
 */
function follow(graph, box) {
  history.replaceState(currentVisit(), "");
  depth++;
  reveal(graph, box);
  history.pushState(currentVisit(), "");
}

/** @param {Visit | null} visit After a reload it may be of another model. */
function restore(visit) {
  depth = visit?.depth ?? 0;
  const graph = graphs[visit?.graph ?? 0] ?? graphs[0];
  show(graph, graph.boxes[visit?.box ?? -1]);
  Object.assign(camera, visit?.camera);
  moveCamera();
}

/** @param {Box | undefined} match */
function goToMatch(match) {
  const wasSearching = isSearching;
  if (!match) show(shown, selected);
  else (wasSearching ? reveal : follow)(match.graph, match);
  isSearching = wasSearching || Boolean(match);
}

/** @param {string} query */
function searchFor(query) {
  if (searchField.value !== query) searchField.value = query;
  matches = findBoxes(query);
  markBoxes("match", matches);
  goToMatch(matches.find((box) => box.graph === shown) ?? matches[0]);
}

/** @type {(boxes: Box[], step: number) => Box | undefined} */
function nextOf(boxes, step) {
  const index = selected ? boxes.indexOf(selected) : -1;
  return boxes.at(index < 0 ? Math.min(step, 0) : (index + step) % boxes.length);
}

/** @param {Box[]} boxes */
const leftToRight = (boxes) => boxes.sort((a, b) => placeOf(a).x - placeOf(b).x);

/** @type {(box: Box, down: boolean) => Box[]} */
function neighboursOf(box, down) {
  const consumers = box.outputs.flatMap(({ value }) => shown.consumers.get(value) ?? []);
  return leftToRight(down ? [...new Set(consumers)] : sourcesOf(box));
}

/** @type {(box: Box | undefined, step: typeof lastStep) => void} */
function walkTo(box, step) {
  if (!box) return;
  reveal(shown, box);
  lastStep = step;
  if (!step) return;
  const choices = neighboursOf(step.from, step.down);
  const place = `${choices.indexOf(box) + 1} of ${choices.length}`;
  byId("count").textContent = `${step.down ? "consumer" : "source"} ${place}`;
}

/** @param {boolean} down */
function walkVertically(down) {
  if (!selected) return walkTo(shown.boxes.at(down ? 0 : -1), undefined);
  const back = lastStep && lastStep.down !== down ? lastStep.from : undefined;
  walkTo(back ?? neighboursOf(selected, down)[0], { from: selected, down });
}

/** @param {number} direction */
function walkSideways(direction) {
  if (!selected) return walkVertically(true);
  const shared = sourcesOf(selected).find((source) => neighboursOf(source, true).length > 1);
  const hasChoices = lastStep && neighboursOf(lastStep.from, lastStep.down).length > 1;
  const step = hasChoices ? lastStep : shared && { from: shared, down: true };
  const { y } = placeOf(selected);
  const choices = step
    ? neighboursOf(step.from, step.down)
    : leftToRight(shown.boxes.filter((box) => placeOf(box).y === y));
  walkTo(nextOf(choices, direction), step);
}

/** From a box to its graph's overview, and from there to the node around that graph. */
function leave() {
  searchFor("");
  canvas.focus();
  if (selected) follow(shown);
  else if (shown.owner) follow(shown.owner.graph, shown.owner);
}

function enter() {
  const nested = graphs.find(({ owner }) => owner && owner === selected);
  if (nested) follow(nested);
}

/** @type {Record<string, (() => void) | undefined>} */
const KEYS = {
  ArrowDown: () => walkVertically(true),
  ArrowUp: () => walkVertically(false),
  ArrowLeft: () => walkSideways(-1),
  ArrowRight: () => walkSideways(1),
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  "/": () => searchField.select(),
  Escape: leave,
};

/** @param {KeyboardEvent} event */
function actionOf({ key, target, shiftKey }) {
  if (target === searchField) {
    if (key === "Enter") return () => goToMatch(nextOf(matches, shiftKey ? -1 : 1));
    if (key === "ArrowDown") return () => canvas.focus();
    return key === "Escape" ? leave : undefined;
  }
  return key === "Enter" && (target === canvas || target === document.body) ? enter : KEYS[key];
}

addEventListener("keydown", (event) => {
  const action = actionOf(event);
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  event.preventDefault();
  action();
});
addEventListener("popstate", (event) => restore(event.state));
canvas.addEventListener("click", (event) => event.target === canvas && !dragged && show(shown));
searchField.addEventListener("input", () => searchFor(searchField.value));
byId("zoom-in").addEventListener("click", () => zoom(ZOOM_STEP));
byId("zoom-out").addEventListener("click", () => zoom(1 / ZOOM_STEP));
byId("fit").addEventListener("click", fit);
byId("back").addEventListener("click", () => history.back());
restore(history.state);
