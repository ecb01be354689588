import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/", ".venv*/"] },
  js.configs.recommended,
  { files: ["**/*.{cjs,mjs}"], languageOptions: { globals: globals.node } },
  {
    files: ["{bench,bindings,examples,tests}/web/**"],
    languageOptions: { globals: { ...globals.browser, MLContext: false, MLGraphBuilder: false } },
  },
  {
    files: ["src/formats/view/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
  },
];
