// The worker's script in a browser. Emscripten's threads run it too, and its runtime takes them over.
"use strict";

const { serve } = require("../worker.cjs");
const createRuntime = require("built:runtime");

if (!self.name.startsWith("em-pthread")) {
  const post = (/** @type {unknown} */ reply, /** @type {ArrayBuffer[]} */ transfer) =>
    self.postMessage(reply, { transfer });
  const handle = serve(createRuntime, post, location.href);
  self.onmessage = ({ data }) => handle(data);
}
