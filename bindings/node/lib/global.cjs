// weftnn/global in Node.js.
"use strict";

require("./provide.cjs").provideWebNN(require("./index.cjs"));
