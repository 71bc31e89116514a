/** Reads a provider's objects and plain ones alike, and refuses what it does not know. */

import { CheckpointError } from "../errors.js";
import { isPlainObject } from "../json.js";

/** It has no prototype, so `in` finds only what the provider sent. */
export type Fields = Record<string, unknown>;

/** This is not a finished response of a known shape. None of its calls has been checked. */
export class ResponseError extends CheckpointError {
  override name = "ResponseError";
}

export function unreadable(what: string): ResponseError {
  return new ResponseError(`Tool calls cannot be read from ${what}. Nothing was checked.`);
}

export function misfit(found: Fields, wanted: string): ResponseError {
  // Only names: the values may be anything that the model wrote.
  const names = Object.keys(found).map((key) => key.slice(0, 40));
  const shown = names.length ? `the fields ${names.sort().slice(0, 12).join(", ")}` : "no fields";
  return unreadable(`an object with ${shown}: ${wanted}`);
}

export function streamed(): ResponseError {
  return new ResponseError(
    "This is a stream or a piece of one, and half a call cannot be judged. " +
      "Collect the stream, and pass the final response.",
  );
}

export function quoted(kind: string | null): string {
  return JSON.stringify(kind?.slice(0, 60) ?? null);
}

export function listed(value: unknown, what: string): unknown[] {
  if (value == null) return [];
  if (Array.isArray(value)) return Array.from(value);
  throw unreadable(`${what} of type ${typeof value}: it should be a list`);
}

/** An object's own fields, one level deep. Getters of its class, such as `text`, are not called. */
export function fields(value: unknown): Fields {
  if (value == null) {
    throw unreadable(`${value}: pass the whole response, which may well hold no calls`);
  }
  if (typeof value !== "object" || Array.isArray(value)) {
    const kind = Array.isArray(value) ? "array" : typeof value;
    throw unreadable(`a value of type ${kind}: pass the provider's object`);
  }
  if ("then" in value && typeof value.then === "function") {
    throw unreadable("a promise: await the model's response first");
  }
  if (Symbol.asyncIterator in value || ("next" in value && typeof value.next === "function")) {
    throw streamed();
  }
  const found: Fields = Object.create(null);
  for (const [key, part] of Object.entries(value)) if (part !== undefined) found[key] = part;
  return found;
}

/** A type, status or id as text. */
export function word(value: unknown): string | null {
  if (value == null) return null;
  if (typeof value === "object" || typeof value === "function") {
    throw unreadable("a type, status or id that is not text");
  }
  return String(value);
}

export function oneOf(value: unknown, ...choices: unknown[]): boolean {
  return choices.includes(value ?? null);
}

/** Truthy, and not an empty list or object. */
export function filled(value: unknown): boolean {
  return Array.isArray(value) || isPlainObject(value) ? Object.keys(value).length > 0 : !!value;
}

/** Providers' shapes overlap, and one read as another would seem to hold no calls. */
export function refuseForeign(found: Fields, keys: string[], wanted: string): void {
  if (keys.some((key) => filled(found[key]))) throw misfit(found, wanted);
}

export function requireFinished(status: string | null): void {
  if (oneOf(status, "queued", "in_progress", "failed", "cancelled")) {
    throw unreadable(`a response whose status is ${status}`);
  }
}
