// The code is compiled once, as CommonJS, and the ES module only re-exports it. A program that
// loads both then has one default client and one set of error classes.
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const require = createRequire(import.meta.url);
process.chdir(fileURLToPath(new URL("..", import.meta.url)));

rmSync("dist", { recursive: true, force: true });
const tsc = "node_modules/typescript/bin/tsc";
execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" });
writeFileSync("dist/cjs/package.json", '{ "type": "commonjs" }\n');

const names = Object.keys(require("../dist/cjs/index.js")).sort();
writeFileSync("dist/index.js", `export { ${names.join(", ")} } from "./cjs/index.js";\n`);
writeFileSync("dist/index.d.ts", 'export * from "./cjs/index.js";\n');
