// Puts WebNN where browser code looks for it.
"use strict";

const weftnn = require("./index.cjs");

for (const [name, value] of Object.entries(weftnn)) {
  if (name.startsWith("ML")) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}

// Node has had a navigator of its own since version 21.
if (!globalThis.navigator) Object.assign(globalThis, { navigator: {} });
Object.defineProperty(navigator, "ml", { value: weftnn.ml, enumerable: true, configurable: true });
