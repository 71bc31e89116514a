/** One check, validated against the server's limits so that both modes refuse the same input. */

import { PayloadError } from "../errors.js";
import { parseExact } from "../json.js";
import { jsonText, MAX_BYTES, payloadText, TOO_LARGE, typeName } from "./payloads.js";
import type { Payload } from "./verdict.js";

const MAX_NAME = 256;
const CONTROL = /[\p{Control}\p{Surrogate}]/u;
const EMAIL = /^[^@\s]+@[^@\s]+$/;

export interface Details {
  /** Who is asking, in place of the client's agent id. */
  agentId?: string | null | undefined;
  /** The agent's explanation, for the approver. */
  context?: string | null | undefined;
  /** The email address of the person that the agent acts for. */
  onBehalfOf?: string | null | undefined;
  /** Up to 256 characters that an approval is tied to as well as the payload. */
  binding?: string | null | undefined;
}

export interface Request {
  readonly action: string;
  readonly agentId: string | null;
  readonly requester: string | null;
  readonly binding: string | null;
  /** The payload as JSON text. */
  readonly payload: string;
  /** The payload, context and requester, as they are logged. */
  readonly content: string;
}

export function name(what: string, value: unknown): string {
  if (typeof value !== "string") {
    throw new PayloadError(`${what} must be text, but it is of type ${typeName(value)}.`);
  }
  const length = value.length > MAX_NAME ? [...value].length : value.length;
  if (length === 0 || length > MAX_NAME) {
    throw new PayloadError(`${what} must have 1 to ${MAX_NAME} characters; it has ${length}.`);
  }
  if (!value.trim()) throw new PayloadError(`${what} cannot be blank.`);
  if (CONTROL.test(value)) {
    throw new PayloadError(
      `${what} holds a control character or a lone surrogate: ${JSON.stringify(value)}.`,
    );
  }
  return value;
}

export function prepare(action: unknown, payload: unknown, details: Details): Request {
  const { agentId = null, context = null, onBehalfOf = null, binding = null } = details;
  const checked = name("The action", action);
  const text = payloadText(payload);
  let notes = "";
  if (context !== null) {
    if (typeof context !== "string") {
      throw new PayloadError(`context must be text, but it is of type ${typeName(context)}.`);
    }
    notes += `,"context":${jsonText(context, "context")}`;
  }
  const requester = onBehalfOf === null ? null : address(onBehalfOf);
  if (requester !== null) notes += `,"on_behalf_of":${JSON.stringify(requester)}`;
  const request = {
    action: checked,
    agentId: agentId === null ? null : name("agentId", agentId),
    binding: binding === null ? null : name("binding", binding),
    requester,
    payload: text,
    content: `{"payload":${text}${notes}}`,
  };
  if (request.content.length > MAX_BYTES / 4) body(request);
  return request;
}

/** A fresh copy, read back from the checked text, which no handler or caller can have changed. */
export function payloadOf(request: Request): Payload {
  return parseExact(request.payload) as Payload;
}

/** The request as the server takes it. */
export function body(request: Request, more: Record<string, unknown> = {}): string {
  const head = JSON.stringify({
    action: request.action,
    agent_id: request.agentId ?? undefined,
    binding: request.binding ?? undefined,
    ...more,
  });
  const whole = `${head.slice(0, -1)},${request.content.slice(1)}`;
  if (Buffer.byteLength(whole) > MAX_BYTES) throw new PayloadError(TOO_LARGE);
  return whole;
}

function address(value: unknown): string {
  const text = name("onBehalfOf", value).trim().toLowerCase();
  if (text.length <= 254 && EMAIL.test(text)) return text;
  throw new PayloadError(`onBehalfOf must be an email address, not ${JSON.stringify(value)}.`);
}
