/** The local audit chain in a file, synced before each verdict is given. */

import { type FileHandle, open, realpath } from "node:fs/promises";
import { dirname } from "node:path";
import {
  BrokenChain,
  type Draft,
  fieldsOf,
  GENESIS,
  logId,
  newChain,
  type Stored,
  seal,
  step,
  type Tail,
} from "./entries.js";
import { isTorn, lastLine, lines, NEWLINE, parseLine, readAt } from "./file-lines.js";
import { FileLock } from "./file-lock.js";
import { type Cursor, type Held, type LocalLog, Queue } from "./log.js";
import { codeOf } from "./transport.js";

export class FileLog implements LocalLog {
  readonly #path: string;
  readonly #queue = new Queue();
  // The last entry written from here. The file alone cannot show that its tail was cut.
  #written: Tail | null = null;

  constructor(path: string) {
    this.#path = path;
  }

  held<T>(work: (log: Held) => Promise<T>): Promise<T> {
    return this.#queue.run(async () => {
      const file = await open(this.#path, "a+", 0o600);
      try {
        // By the real path, so that processes that reach the file by different links share a lock.
        const lock = new FileLock(`${await realpath(this.#path)}.lock`);
        await lock.acquire();
        return await work({
          append: (draft) => this.#append(file, lock, draft),
          follow: (cursor, visit) => this.#follow(file, cursor, visit),
        }).finally(() => lock.release());
      } finally {
        await file.close();
      }
    });
  }

  async *records(): AsyncGenerator<Stored> {
    const file = await open(this.#path, "r").catch((error) => {
      if (codeOf(error) !== "ENOENT") throw error;
    });
    if (!file) return;
    try {
      let number = 0;
      for await (const line of lines(file, 0, (await file.stat()).size)) {
        number++;
        const stored = parseLine(line);
        if (!stored) throw new BrokenChain(number, "it is not a well-formed entry.");
        yield stored;
      }
    } finally {
      await file.close();
    }
  }

  async verify(): Promise<number> {
    const written = this.#written;
    let tail: Tail = { chain: "", size: 0, head: GENESIS };
    for await (const stored of this.records()) {
      if (tail.size === 0) tail.chain = String(fieldsOf(stored).chain);
      tail = step(tail, stored);
      if (tail.size === written?.size && tail.head !== written.head) {
        throw new BrokenChain(tail.size, "it is not the entry that was written.");
      }
    }
    if (written && tail.size < written.size) throw new BrokenChain(tail.size + 1, "it is missing.");
    return tail.size;
  }

  async #follow(file: FileHandle, cursor: Cursor, visit: (stored: Stored) => void): Promise<void> {
    // The first line names the chain, which tells a rotated file from the one before it.
    const source = (await readAt(file, 0, 128)).toString("latin1");
    if (source !== cursor.source) Object.assign(cursor, { source, position: 0 });
    for await (const line of lines(file, cursor.position, (await file.stat()).size)) {
      // A bare line ending belongs to a line that was read before it had one.
      if (line.length > 1 || line[0] !== NEWLINE) {
        const stored = parseLine(line);
        if (!stored) throw new Error(`${this.#path} holds a line that is not an audit entry`);
        visit(stored);
      }
      cursor.position += line.length;
    }
  }

  async #append(file: FileHandle, lock: FileLock, draft: Draft): Promise<string> {
    const { size } = await file.stat();
    let end = size;
    let last = await lastLine(file, end);
    if (isTorn(last)) {
      end -= last.length;
      last = await lastLine(file, end);
    }
    const tail = this.#tailAt(last);
    const stored = seal(tail, draft);
    const missingEnding = last.length && last.at(-1) !== NEWLINE ? "\n" : "";
    await lock.confirm();
    if ((await file.stat()).size !== size) {
      throw new Error(`another program is writing to ${this.#path}`);
    }
    try {
      if (end < size) await file.truncate(end);
      await file.appendFile(`${missingEnding}${JSON.stringify(stored)}\n`);
      await file.sync();
    } catch (error) {
      await file.truncate(end);
      throw error;
    }
    if (tail.size === 0 && process.platform !== "win32") {
      const folder = await open(dirname(this.#path), "r");
      await folder.sync().finally(() => folder.close());
    }
    this.#written = { chain: tail.chain, size: tail.size + 1, head: stored.hash };
    return logId(tail.chain, tail.size + 1);
  }

  #tailAt(line: Buffer): Tail {
    if (line.length === 0) return newChain();
    const stored = parseLine(line);
    const { chain, n } = stored ? fieldsOf(stored) : { chain: null, n: null };
    if (!stored || typeof chain !== "string" || typeof n !== "number") {
      throw new Error(`${this.#path} does not end with an audit entry`);
    }
    if (chain === this.#written?.chain && n < this.#written.size) {
      throw new Error(`entries have been removed from the end of ${this.#path}`);
    }
    return { chain, size: n, head: stored.hash };
  }
}
