// Usage: node compile.js NODE_MODULES SOURCE. Prints each contract's creation code as JSON.
const fs = require("node:fs");
const path = require("node:path");

const [modules, source] = process.argv.slice(2);
const solc = require(path.join(modules, "solc"));
const input = {
  language: "Solidity",
  sources: { main: { content: fs.readFileSync(source, "utf8") } },
  settings: { evmVersion: "cancun", outputSelection: { main: { "*": ["evm.bytecode.object"] } } },
};
const read = (name) => ({ contents: fs.readFileSync(path.join(modules, name), "utf8") });
const output = JSON.parse(solc.compile(JSON.stringify(input), { import: read }));
const errors = (output.errors ?? []).filter((error) => error.severity === "error");
if (errors.length) throw new Error(errors.map((error) => error.formattedMessage).join("\n"));

const contracts = Object.entries(output.contracts.main);
console.log(JSON.stringify(Object.fromEntries(contracts.map(([n, c]) => [n, c.evm.bytecode.object]))));
