// Run several times at once by tests/typescript/test_client.py. Prints how many calls were allowed.
import { Policy, rule } from "../../src/index.js";
import { local } from "./support.js";

const policy = new Policy([rule("pay", { when: 'count("1h") > 70', verdict: "stop" })]);
const client = local({ auditFile: process.env.AUDIT_FILE, policy });
const answers = await Promise.all(Array.from({ length: 40 }, () => client.isAllowed("pay")));
console.log(String(answers.filter(Boolean).length));
