// Run by tests/typescript/test_client.py: verifies a log that Python wrote, and adds to it.
import { stringifyExact } from "../../src/index.js";
import { local } from "./support.js";

const { auditFile, tampered, policy } = JSON.parse(process.env.SHARED_LOG!);
const client = local({ auditFile, policy });
const found = await client.auditLog.verify();
const entries = await client.auditLog.entries();
const payload = { amount: 30, note: "é😀\u2028\u0000", wei: 2n ** 70n };
const allowed = [await client.isAllowed("pay", payload), await client.isAllowed("pay", payload)];
const { firstBad } = await local({ auditFile: tampered }).auditLog.verify();
await local({ auditFile: `${auditFile}.new` }).check("read", payload, { context: "why" });
console.log(stringifyExact({ found, entries, allowed, firstBad }));
