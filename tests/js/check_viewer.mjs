// Uses the pages that test_viewer.py wrote, in one Chromium.
/* global document, getComputedStyle */
import assert from "node:assert/strict";
import test, { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const { BROWSER, PAGES, HOSTILE } = process.env;
const browser = await chromium.launch({ executablePath: BROWSER });
after(() => browser.close());
const DESKTOP = { width: 1280, height: 720 };
const page = await browser.newPage({ viewport: DESKTOP });
const faults = [];
page.on("pageerror", (error) => faults.push(error));
page.on("dialog", (dialog) => faults.push(dialog.message()));
page.on("request", (request) => request.isNavigationRequest() || faults.push(request.url()));

let visits = 0;
const open = (name) => page.goto(`${pathToFileURL(`${PAGES}/${name}.html`)}?${visits++}`);
const details = () => page.innerText("#details");
const texts = (selector) => page.locator(selector).allTextContents();
const heading = async () => (await texts("#details h2, #details h2 + p")).join(" ");
const boxes = () => texts(".node .op");
const selectedBox = () => page.locator(".node.selected").boundingBox();
const clickBox = (title) =>
  page.locator(".node", { has: page.getByText(title, { exact: true }) }).click();
const clickLink = (name) => page.getByRole("button", { name, exact: true }).click();
const waitForHeading = (text) =>
  page.locator("#details h2").getByText(text, { exact: true }).waitFor();
async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
  return heading();
}

const CONSUMERS = ["conv2d z", "cos b", "mul c", "sin a", "sub y"];

test("names stay text, and weights show their spread", async () => {
  await open("names");
  await clickBox("matmul");
  assert.equal(await page.textContent("#details p"), HOSTILE);
  assert.match(await details(), /float32 \[4, 5\]\nw\n0, 1, 2.*\nrange 0 to 19\nmean 9.5/);
  assert.equal(await page.locator(".histogram i").count(), 32);
  assert.equal(await page.locator(".histogram i[title^='1 from']").count(), 20);
  assert.equal(await page.locator("img").count(), 0);
});

test("an output links to each of its consumers", async () => {
  await open("forked");
  await clickBox("relu");
  const links = CONSUMERS.map((name) => `to ${name}`);
  assert.deepEqual((await texts("#details button")).sort(), ["from input x", ...links]);
  await clickLink("to sub y");
  assert.equal(await heading(), "sub y");
  await page.goBack();
  await waitForHeading("relu");
});

test("the keyboard reaches every consumer of a value", async () => {
  await open("forked");
  assert.equal(await press("ArrowDown"), "input x");
  assert.equal(await press("ArrowDown"), "relu hub");
  const reached = [await press("ArrowDown")];
  while (reached.length < CONSUMERS.length) reached.push(await press("ArrowRight"));
  assert.deepEqual([...reached].sort(), CONSUMERS);
  assert.equal(await page.textContent("#count"), "consumer 5 of 5");
  assert.equal(await press("ArrowRight"), reached[0]);
  assert.equal(await press("ArrowLeft"), reached.at(-1));
  assert.equal(await press("ArrowUp"), "relu hub");
  await press("/", ..."op:matmul", "ArrowDown");
  assert.deepEqual([await press("ArrowUp"), await press("ArrowRight")].sort(), ["cos b", "sin a"]);
  const { width } = await selectedBox();
  await press("+");
  assert.ok((await selectedBox()).width > 1.4 * width);
  await press("-", "-");
  assert.ok((await selectedBox()).width < 0.7 * width);
  assert.match(await press("Escape"), /^8 nodes/);
  assert.equal(await page.locator(".selected, .match").count(), 0);
});

test("the overview says what is drawn, and its links are exact", async () => {
  await open("forked");
  assert.match(await heading(), /^8 nodes .*WebNN form.*It comes from 9 ONNX nodes/);
  for (const output of ["same", "y"]) {
    await clickLink(output);
    assert.equal(await heading(), `output ${output}`);
    await press("Escape");
  }
  await clickLink("mul");
  assert.deepEqual(await texts(".node.match .op"), ["mul", "mul"]);
  assert.equal(await page.textContent("#count"), "1 of 2");
});

test("a node shows where it came from, and its padding by side", async () => {
  await open("forked");
  await clickBox("conv2d");
  assert.match(await details(), /^conv2d\s+z\s+From ONNX\s+Conv\n/);
  assert.match(await details(), /padding\s+top 0, bottom 2\nleft 1, right 3/);
});

test("a branch has only its own inputs, and Back returns to the node that was left", async () => {
  await open("nested");
  await clickBox("if");
  const sources = (await texts("#details button")).filter((text) => text.startsWith("from"));
  assert.deepEqual(
    sources.sort(),
    [..."cnux"].map((name) => `from input ${name}`),
  );
  for (const goBack of [() => page.click("#back"), () => page.goBack()]) {
    await clickLink("thenBranch");
    assert.deepEqual(await boxes(), ["x", "neg", "z"]);
    await clickBox("neg");
    await goBack();
    await waitForHeading("if");
    assert.deepEqual(await texts(".node.selected .op"), ["if"]);
  }
  assert.ok(await page.isHidden("#back"));
  await page.goForward();
  await waitForHeading("1 node");
  assert.equal(await press("Escape"), "if y");
  assert.equal(await press("Enter"), "1 node");
});

test("search looks inside branches and bodies", async () => {
  await open("nested");
  await clickBox("x");
  assert.equal(await press("/", ..."tanh"), "tanh next");
  assert.equal(await page.title(), "nested › elseBranch › body");
  await page.goBack();
  await waitForHeading("input");
  assert.equal(await heading(), "input x");
});

test("search takes ONNX's operators, and shapes without spaces", async () => {
  await open("forked");
  for (const query of ["op:Conv", "1,1,8,10"]) {
    await page.fill("#search", query);
    assert.equal(await heading(), "conv2d z");
  }
  await open("refused");
  await page.fill("#search", "op:warp");
  assert.equal(await page.textContent("#count"), "1 of 2");
});

test("a part that is compiled during a run is drawn, with its weights", async () => {
  await open("deferred");
  assert.deepEqual(await boxes(), ["x", "Squeeze", "Mul", "y"]);
  await clickBox("Mul");
  assert.match(await details(), /float32 \[2\]\nw\n1, 5\nrange 1 to 5/);
});

test("the edges of an unrolled loop do not grow with the square of its length", async () => {
  await open("unrolled");
  const count = (selector, mark) =>
    page.$$eval(
      selector,
      (paths, mark) => paths.flatMap((path) => path.getAttribute("d").split(mark).slice(1)).length,
      mark,
    );
  const arrows = (selector) => count(selector, "m");
  assert.equal(await arrows(".edge"), 1999 + 1000 + 1);
  assert.ok((await count(".edge", "C")) < 110000);
  await page.fill("#search", "op:concat");
  assert.equal(await arrows("#selected-edges"), 1000 + 1);
  await press("Escape");
  assert.equal(await arrows("#selected-edges"), 0);
});

test("a large graph is searched, zoomed and fitted", async () => {
  await open("large");
  assert.equal(await page.locator(".node").count(), 2002);
  await page.fill("#search", "V199");
  await press("Enter");
  assert.equal(await page.textContent("#count"), "2 of 11");
  const before = await selectedBox();
  assert.ok(before.y > 0 && before.y < DESKTOP.height);
  await page.click("#zoom-in");
  assert.ok((await selectedBox()).width > 1.4 * before.width);
  await page.click("#fit");
  const whole = await page.locator("#scene").boundingBox();
  assert.ok(whole.y >= 0 && whole.height <= DESKTOP.height);
});

test("unsupported operators are marked", async () => {
  await open("refused");
  assert.deepEqual(await boxes(), ["c", "x", "Add", "com.acme.Warp", "If", "y"]);
  assert.deepEqual(await texts(".unsupported text"), ["com.acme.Warp", "unsupported"]);
  assert.ok((await page.textContent(".note")).includes(HOSTILE));
  await clickLink("com.acme.Warp z");
  assert.deepEqual(await boxes(), ["b", "com.acme.Warp", "z"]);
  await open("refused");
  await clickBox("com.acme.Warp");
  assert.match(await details(), /does not support.*float32 \[2\]\na\n.*to If y.*0\.5.*1, 2/s);
  assert.equal(await page.locator("img").count(), 0);
  await open("eight_bits");
  assert.deepEqual(await texts(".unsupported .op"), ["Cast"]);
});

test("the nodes' shares of the time add up", async () => {
  const shares = async () =>
    (await boxes()).map((text) => Number(/([\d.]+)%/.exec(text)?.[1] ?? 0));
  for (const name of ["forked_timed", "deferred_timed", "nested_timed"]) {
    await open(name);
    const sum = (await shares()).reduce((a, b) => a + b);
    assert.ok(Math.abs(sum - 100) < 0.5, `${name}: ${sum}`);
    assert.match(await details(), /Slowest nodes/i);
  }
  await press("/", ..."tanh");
  assert.match(await details(), /Time\s+[\d.]+%, .* ms/);
});

test("long names stay in their boxes", async () => {
  for (const name of ["wide", "cjk"]) {
    await open(name);
    const overflowing = await page.$$eval(".node text", (all) =>
      all.filter((text) => text.getBBox().width > text.parentNode.firstChild.getBBox().width - 8),
    );
    assert.equal(overflowing.length, 0);
    assert.match((await boxes())[0], /^.{8,}…$/u);
  }
});

/** In the page: the least contrast of any text with what lies behind it. */
function leastContrast() {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  const search = document.querySelector("#search");
  const pairs = [[getComputedStyle(search, "::placeholder").color, behind(search)]];
  for (const text of document.querySelectorAll(".node text")) {
    pairs.push([text, text.parentNode.firstChild].map((part) => getComputedStyle(part).fill));
  }
  for (const element of document.querySelectorAll("header *, aside *")) {
    if (element.textContent) pairs.push([getComputedStyle(element).color, behind(element)]);
  }
  const ratios = pairs.map(([ink, paper]) => luminance(ink) / luminance(paper));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}

test("text has a contrast of 4.5 in both themes", async () => {
  for (const [name, query] of [
    ["forked", "op:mul"],
    ["forked_timed", ""],
    ["refused", "op:add"],
    ["refused", "warp"],
  ]) {
    await open(name);
    await page.fill("#search", query);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      const least = await page.evaluate(leastContrast);
      assert.ok(least >= 4.5, `${name}, ${colorScheme}: ${least}`);
    }
  }
});

test("the header fits a phone", async () => {
  const width = 320;
  await page.setViewportSize({ width, height: 640 });
  await open("nested");
  await page.fill("#search", "tanh");
  for (const part of await page.locator("header button, header input, h1, #count").all()) {
    const box = await part.boundingBox();
    assert.ok(box.x >= 0 && box.x + box.width <= width && box.width > 20, `${part}`);
  }
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  assert.equal((await page.locator("#canvas").boundingBox()).width, width);
});

test("no page had an error, opened a dialog or fetched anything", () =>
  assert.deepEqual(faults, []));
