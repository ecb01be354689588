// Drives the pages that test_convert.py wrote. Usage: node check_viewer.mjs BROWSER FOLDER NAME
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [executablePath, folder, hostileName] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage();
const faults = [];
page.on("pageerror", (error) => faults.push(error));
page.on("dialog", (dialog) => faults.push(dialog.message()));
page.on("request", (request) => request.isNavigationRequest() || faults.push(request.url()));

const open = (name) => page.goto(pathToFileURL(`${folder}/${name}.html`).href);
const details = () => page.textContent("#details");
const selectedBox = () => page.locator(".node.selected").boundingBox();

try {
  await open("names");
  await page.locator(".node", { hasText: "matmul" }).click();
  assert.equal(await page.textContent("#details p"), hostileName);
  assert.match(await details(), /float32 \[4, 5\]\nw\n0, 1, 2/);
  assert.equal(await page.locator("img").count(), 0);

  await open("large");
  assert.equal(await page.locator(".node").count(), 2002);
  await page.fill("#search", "V199");
  await page.press("#search", "Enter");
  assert.equal(await page.textContent("#count"), "2 of 11");
  await page.fill("#search", "tanh");
  assert.match(await details(), /^tanh.*float32 \[2, 3\]/s);
  const before = await selectedBox();
  assert.ok(before.y > 0 && before.y < page.viewportSize().height);
  await page.click("#zoom-in");
  assert.ok((await selectedBox()).width > 1.4 * before.width);
  await page.click("#fit");
  const whole = await page.locator("#scene").boundingBox();
  assert.ok(whole.y >= 0 && whole.height <= page.viewportSize().height);

  await open("nested");
  await page.locator(".node .op", { hasText: /^if$/ }).click();
  await page.getByRole("button", { name: "thenBranch" }).click();
  assert.equal(await page.locator(".node", { hasText: "neg" }).count(), 1);
  await page.click("#back");
  assert.equal(await page.locator(".node", { hasText: "neg" }).count(), 0);
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
