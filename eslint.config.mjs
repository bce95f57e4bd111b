// The linter is installed with the pinned agent programs, so its packages are looked up from there.
import { createRequire } from "node:module";

const require = createRequire(new URL(".tools/npm/package.json", import.meta.url));
const js = require("@eslint/js");
const globals = require("globals");

export default [
  { ignores: [".tools/", ".venv/", "build/"] },
  js.configs.recommended,
  {
    languageOptions: { ecmaVersion: 2023, globals: globals.node },
    rules: { eqeqeq: "error", "no-console": "error", "no-var": "error", "prefer-const": "error" },
  },
];
