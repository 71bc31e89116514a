"use strict";

const EXAMPLE = {
  opencheckpoint: "0.1",
  id: "urn:example:invoice-2291",
  created_at: "2026-03-02T09:30:00Z",
  source: { producer: { name: "payment-agent" } },
  task: {
    title: "Pay invoice 2291",
    objective: "Pay Northwind's freight invoice once the CFO approves.",
    status: "blocked",
  },
  progress: {
    completed: [{ id: "match", description: "Matched the invoice to its purchase order." }],
    next: [{ id: "settle", description: "Send the transfer.", blocked_by: ["sign-off"] }],
  },
  statements: [
    { id: "once", kind: "constraint", text: "Never pay an invoice twice.", origin: { type: "user" } },
    { id: "bank", kind: "observation", text: "The bank details are unchanged.", origin: { type: "agent" } },
  ],
  operations: [
    { id: "sign-off", kind: "approval", description: "Approve 80,000 USD to Northwind.", status: "awaiting", requested_from: "cfo@example.com" },
    { id: "pay", kind: "action", description: "Transfer 80,000 USD.", status: "planned", effect: "non_idempotent", depends_on: ["sign-off"] },
  ],
};
