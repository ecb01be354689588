"use strict";

try {
  module.exports = require("../../../build/weftnn.node");
} catch (cause) {
  throw new Error(
    "weftnn's addon could not be loaded. It is compiled by the package's install script: " +
      "allow that to run, then use `npm rebuild weftnn`.",
    { cause },
  );
}
