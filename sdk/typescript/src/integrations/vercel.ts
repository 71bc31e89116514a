/** Tools of the Vercel AI SDK. They are plain objects, so nothing of `ai` is imported. */

import { ConfigurationError } from "../errors.js";
import { isPlainObject } from "../json.js";
import { copyWith } from "./copy.js";
import { NotRun, ToolGate, type ToolOptions, unrecognised } from "./gate.js";

/** The part of the AI SDK's `Tool` that the wrapper relies on. */
export interface VercelTool {
  inputSchema: unknown;
  execute?: ((input: never, options: never) => unknown) | undefined;
}

type Execute<T extends VercelTool> = Parameters<NonNullable<T["execute"]>>;
export type VercelToolOptions<T extends VercelTool> = ToolOptions<Execute<T>[0], Execute<T>[1]>;

interface Runtime {
  abortSignal?: AbortSignal;
}

interface Executable {
  execute(input: unknown, runtime?: Runtime): unknown;
  outputSchema?: unknown;
  toModelOutput?: unknown;
}

/**
 * A copy of the tool that runs only when its call is allowed. `action` is required, since the AI
 * SDK names a tool only by its key in `tools`.
 */
export function wrapVercelTool<T extends VercelTool>(
  tool: T,
  options: VercelToolOptions<T> & { action: string },
): T {
  requireExecutable(tool, "The tool");
  if (options?.action === undefined) {
    throw new ConfigurationError(
      "An AI SDK tool has no name of its own. Give wrapVercelTool an action, or use wrapVercelTools.",
    );
  }
  const gate = new ToolGate(options.action, options);
  const attempt = async (input: unknown, runtime?: Runtime) => {
    const run = (allowed: unknown) => tool.execute(allowed, runtime);
    const result = await gate.call(input, run, runtime, runtime?.abortSignal);
    return result instanceof NotRun ? standIn(tool, result) : result;
  };

  async function execute(input: unknown, runtime?: Runtime): Promise<unknown> {
    const result = await attempt(input, runtime);
    if (!isAsyncIterable(result)) return result;
    // The SDK looks for a stream only in what `execute` returns at once, and takes its last item.
    let last: unknown;
    for await (last of result);
    return last;
  }

  async function* stream(input: unknown, runtime?: Runtime): AsyncGenerator<unknown> {
    const result = await attempt(input, runtime);
    if (isAsyncIterable(result)) yield* result;
    else yield result;
  }

  const streams =
    Object.prototype.toString.call(tool.execute) === "[object AsyncGeneratorFunction]";
  return copyWith(tool, { execute: streams ? stream : execute });
}

/** Wrap every tool of a tool set. Each tool's key is its action. */
export function wrapVercelTools<T extends Record<string, VercelTool>>(
  tools: T,
  options: Omit<ToolOptions, "action"> = {},
): T {
  if (!isPlainObject(tools) || typeof (tools as Partial<Executable>).execute === "function") {
    throw unrecognised("wrapVercelTools", "an object of tools by name", tools);
  }
  if ((options as ToolOptions).action !== undefined) {
    throw new ConfigurationError("Each tool's key is its action. To name one, use wrapVercelTool.");
  }
  const wrapped = Object.entries(tools).map(([action, tool]) => {
    requireExecutable(tool, `The tool ${action}`);
    return [action, wrapVercelTool<VercelTool>(tool, { ...options, action })];
  });
  return Object.fromEntries(wrapped);
}

function requireExecutable(tool: unknown, subject: string): asserts tool is Executable {
  if (typeof tool !== "object" || tool === null || !("inputSchema" in tool)) {
    throw unrecognised("wrapVercelTool", "a tool of the AI SDK, version 5 or later", tool);
  }
  const { execute, isProviderExecuted } = tool as Record<string, unknown>;
  if (typeof execute !== "function" || isProviderExecuted === true) {
    throw new ConfigurationError(
      `${subject} is not run by an execute function here, so a wrapper could not hold it back. ` +
        "Call check where it runs.",
    );
  }
}

function standIn(tool: Executable, refusal: NotRun): string {
  if (tool.outputSchema == null && tool.toModelOutput == null) return refusal.sentence;
  // A sentence would not fit this tool's own output, but as an error it still reaches the model.
  throw refusal.toError();
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return typeof (value as AsyncIterable<unknown> | null)?.[Symbol.asyncIterator] === "function";
}
