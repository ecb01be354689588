// Places a graph's boxes in layers from top to bottom. All the edges that leave a box share one
// lane through each layer that they cross, so a value with many distant users stays one line.
/* exported layOut */

/**
 * A box, or a lane's stop in one layer.
 * @typedef {object} Cell
 * @property {number} width
 * @property {number} layer
 * @property {number} x Of its centre.
 * @property {Cell[]} above
 * @property {Cell[]} below
 */

const CELL_GAP = 18;
const SWEEPS = 8;
/** The lanes of an unrolled loop would grow with the square of its length. */
const MAX_LANE_CELLS = 100000;

/**
 * Each box goes as low as its users allow, and one with no user just below its sources.
 * @param {number[][]} sources
 */
function assignLayers(sources) {
  const layers = sources.map(() => 0);
  sources.forEach((own, box) => {
    for (const source of own) layers[box] = Math.max(layers[box], layers[source] + 1);
  });
  const lowest = sources.map(() => Infinity);
  for (let box = sources.length - 1; box >= 0; box--) {
    if (lowest[box] < Infinity) layers[box] = lowest[box];
    for (const source of sources[box]) lowest[source] = Math.min(lowest[source], layers[box] - 1);
  }
  return layers;
}

/**
 * The most layers that a lane may span. Longer edges pass behind the boxes.
 * @type {(layers: number[], sources: number[][]) => number}
 */
function longestLane(layers, sources) {
  const spans = layers.map(() => 0);
  sources.forEach((own, box) => {
    for (const source of own) spans[source] = Math.max(spans[source], layers[box] - layers[source]);
  });
  let cells = 0;
  const tooLong = spans.sort((a, b) => a - b).find((span) => (cells += span - 1) > MAX_LANE_CELLS);
  return tooLong === undefined ? Infinity : tooLong - 1;
}

/**
 * Moves a row's cells as near as they can get to the mean of their neighbours without overlapping.
 * Cells that would collide form a block, which takes the mean of their wishes.
 * @param {Cell[]} row
 * @param {(cell: Cell) => Cell[]} neighbours
 * @param {boolean} reorder
 */
function settle(row, neighbours, reorder) {
  for (const cell of row) {
    const near = neighbours(cell);
    if (near.length > 0) cell.x = near.reduce((sum, other) => sum + other.x, 0) / near.length;
  }
  if (reorder) row.sort((a, b) => a.x - b.x);
  const blocks = [];
  let edge = 0;
  const offsets = row.map((cell) => (edge += cell.width + CELL_GAP) - cell.width / 2);
  for (const [index, cell] of row.entries()) {
    const block = { shift: cell.x - offsets[index], count: 1 };
    while (blocks.length > 0 && blocks[blocks.length - 1].shift > block.shift) {
      const [last] = blocks.splice(-1);
      block.shift =
        (block.shift * block.count + last.shift * last.count) / (block.count + last.count);
      block.count += last.count;
    }
    blocks.push(block);
  }
  let index = 0;
  for (const { shift, count } of blocks) {
    for (const end = index + count; index < end; index++) row[index].x = offsets[index] + shift;
  }
}

/**
 * @param {number[]} widths
 * @param {number[][]} sources For each box, the earlier boxes that feed it.
 * @returns {Cell[][]} For each box, its own cell and then its lane's, layer by layer.
 */
function layOut(widths, sources) {
  /** @type {Cell[][]} */
  const rows = [];
  /** @type {(width: number, layer: number) => Cell} */
  const addCell = (width, layer) => {
    const cell = { width, layer, x: 0, above: [], below: [] };
    while (rows.length <= layer) rows.push([]);
    rows[layer].push(cell);
    return cell;
  };
  /** @type {(upper: Cell, lower: Cell) => void} */
  const link = (upper, lower) => {
    upper.below.push(lower);
    lower.above.push(upper);
  };
  const layers = assignLayers(sources);
  const longest = longestLane(layers, sources);
  const lanes = layers.map((layer, box) => [addCell(widths[box], layer)]);
  sources.forEach((own, box) => {
    const [cell] = lanes[box];
    for (const lane of own.map((source) => lanes[source])) {
      const crossed = cell.layer - lane[0].layer;
      if (crossed > longest) continue;
      while (lane.length < crossed) {
        lane.push(addCell(0, lane[0].layer + lane.length));
        link(lane[lane.length - 2], lane[lane.length - 1]);
      }
      link(lane[crossed - 1], cell);
    }
  });
  const upwards = [...rows].reverse();
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const row of rows) settle(row, (cell) => cell.above, true);
    for (const row of upwards) settle(row, (cell) => cell.below, true);
  }
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const row of rows) settle(row, (cell) => [...cell.above, ...cell.below], false);
  }
  return lanes;
}
