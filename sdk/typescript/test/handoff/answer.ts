/** Reads [document, parent] pairs in base64 from standard input, and prints their reports. */

import { readFileSync } from "node:fs";
import { validateHandoff } from "../../src/handoff/index.js";

const pairs: [string, string | null][] = JSON.parse(readFileSync(0, "utf8"));
const bytes = (text: string) => Buffer.from(text, "base64");
const reports = pairs.map(([source, parent]) =>
  validateHandoff(bytes(source), parent === null ? null : bytes(parent)),
);
console.log(JSON.stringify(reports));
