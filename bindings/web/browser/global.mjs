// weftnn/global in a browser. As a plain script, its exports are the global `weftnn`.
import { provideWebNN } from "../../node/lib/provide.cjs";
import * as weftnn from "./index.mjs";

export * from "./index.mjs";

provideWebNN(weftnn);
