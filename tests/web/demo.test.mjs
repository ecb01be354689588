// The demo page, as a user works it. WEFT_SCREENSHOTS names a folder for pictures of it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { ROOT, open, serve } from "./browser.mjs";

const url = `${await serve()}/examples/web/`;
const arc = (x, y, across, down, from, to) =>
  Array.from({ length: 17 }, (_, k) => Math.PI * (from + ((to - from) * k) / 16)).map((angle) => [
    x + across * Math.cos(angle),
    y + down * Math.sin(angle),
  ]);
const line = (...places) => places.flatMap((x, k) => (k % 2 ? [] : [[x, places[k + 1]]]));

/** Strokes, in hundredths of the paper. Some are small, or far from its middle. */
const DIGITS = [
  [arc(50, 50, 20, 32, 0, 2)],
  [line(20, 10, 20, 50)],
  [[...arc(50, 35, 18, 16, 1, 2.2), ...line(30, 80, 72, 80)]],
  [[...arc(48, 34, 17, 15, 1.15, 2.5), ...arc(48, 65, 20, 16, -0.5, 0.85)]],
  [line(50, 15, 28, 60, 75, 60), line(62, 35, 60, 85)],
  [[...line(68, 20, 36, 20, 34, 48), ...arc(48, 63, 20, 18, -0.65, 0.85)]],
  [[...arc(60, 62, 26, 44, 1.5, 1), ...arc(52, 66, 18, 15, 1, -1)]],
  [line(60, 55, 90, 55, 72, 95)],
  [arc(50, 33, 15, 15, 0, 2), arc(50, 65, 18, 17, 0, 2)],
  [[...arc(48, 35, 17, 15, 0, 2), ...arc(47, 60, 19, 22, 0, 0.75)]],
];

async function drawDigit(page, digit) {
  await page.click("#clear");
  await page.locator("#verdict", { hasText: "Draw one digit" }).waitFor();
  const box = await page.locator("#paper").boundingBox();
  for (const stroke of DIGITS[digit]) {
    for (const [k, [x, y]] of stroke.entries()) {
      await page.mouse.move(box.x + (box.width * x) / 100, box.y + (box.height * y) / 100);
      if (k === 0) await page.mouse.down();
    }
    await page.mouse.up();
  }
  await page.locator("#verdict", { hasText: new RegExp(`is an? ${digit} `) }).waitFor();
}

async function drop(page, name, bytes) {
  const dataTransfer = await page.evaluateHandle(
    ([fileName, content]) => {
      const made = new DataTransfer();
      made.items.add(new File([Uint8Array.from(content)], fileName));
      return made;
    },
    [name, [...bytes]],
  );
  await page.dispatchEvent("#drop", "drop", { dataTransfer });
}

const timed = (page) => page.locator("#status", { hasText: /^[\d.]+ ms a run/ }).waitFor();

test("each digit that is drawn is classified", async (t) => {
  const page = await open(t, url);
  for (const digit of DIGITS.keys()) await drawDigit(page, digit);
});

test("a bad file says why, and a dropped model's names stay text", async (t) => {
  const page = await open(t, url);
  await drop(page, "picture.onnx", readFileSync(`${ROOT}/examples/digits/picture.png`));
  await page.locator("#status.error", { hasText: "found a PNG picture" }).waitFor();
  const name = "<img src=x onerror=alert(1)>";
  await drop(page, name, readFileSync(`${process.env.WEFT_NODE_MODELS}/markup.onnx`));
  await timed(page);
  assert.deepEqual(
    await page.locator("#name, #dims label, #inputs td:first-child").allTextContents(),
    [name, name, name],
  );
  assert.equal(await page.locator("img").count(), 0);
});

for (const [device, width, height] of [
  ["desktop", 1280, 800],
  ["phone", 360, 740],
]) {
  test(`a chosen model is described and timed, and the page fits a ${device}`, async (t) => {
    const page = await open(t, url, { viewport: { width, height } });
    await drawDigit(page, 3);
    await page.setInputFiles("#file", `${ROOT}/examples/digits/model.onnx`);
    await timed(page);
    assert.equal(await page.textContent("#inputs"), "picturefloat32 [batch, 1, 16, 16]");
    await page.getByLabel("batch").fill("3");
    await page.getByRole("button", { name: "Run again" }).click();
    await page.locator("#outputs", { hasText: "probabilitiesfloat32 [3, 10]" }).waitFor();
    await timed(page);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
    const folder = process.env.WEFT_SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/${device}.png`, fullPage: true });
  });
}
