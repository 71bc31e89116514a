/** What the local audit chain offers, and the kind that lives in memory. */

import { BrokenChain, type Draft, logId, newChain, type Stored, seal, step } from "./entries.js";

const MAX_MEMORY_BYTES = 64 * 1024 * 1024;

/** Which chain or file, and how far into it a reader has come. */
export interface Cursor {
  source: string;
  position: number;
}

/** The log while no other writer can reach it. */
export interface Held {
  /** Add an entry and return its log id. */
  append(draft: Draft): Promise<string> | string;
  /** Visit the entries that follow the cursor, and move it past each. */
  follow(cursor: Cursor, visit: (stored: Stored) => void): Promise<void> | void;
}

export interface LocalLog {
  /** Keep other writers out, so that reading and then appending is one step. */
  held<T>(work: (log: Held) => Promise<T>): Promise<T>;
  records(): AsyncIterable<Stored> | Iterable<Stored>;
  /** Return how many entries were verified, or throw BrokenChain. */
  verify(): Promise<number>;
}

/** Runs tasks one at a time, in the order given. */
export class Queue {
  #last: Promise<unknown> = Promise.resolve();

  run<T>(task: () => Promise<T>): Promise<T> {
    const result = this.#last.then(task);
    this.#last = result.catch(() => undefined);
    return result;
  }
}

/** Keeps the newest entries, and the hash of the last one dropped so that the rest verify. */
export class MemoryLog implements LocalLog, Held {
  capacity: number;
  readonly #queue = new Queue();
  readonly #records = new Map<number, Stored>();
  #tail = newChain();
  #dropped = this.#tail;
  #bytes = 0;

  constructor(capacity: number) {
    this.capacity = capacity;
  }

  held<T>(work: (log: Held) => Promise<T>): Promise<T> {
    return this.#queue.run(() => work(this));
  }

  append(draft: Draft): string {
    const stored = seal(this.#tail, draft);
    const { chain } = this.#tail;
    this.#tail = { chain, size: this.#tail.size + 1, head: stored.hash };
    this.#records.set(this.#tail.size, stored);
    this.#bytes += Buffer.byteLength(stored.content);
    while (this.#records.size > this.capacity || this.#bytes > MAX_MEMORY_BYTES) {
      const size = this.#dropped.size + 1;
      const oldest = this.#records.get(size) as Stored;
      this.#records.delete(size);
      this.#bytes -= Buffer.byteLength(oldest.content);
      this.#dropped = { chain, size, head: oldest.hash };
    }
    return logId(chain, this.#tail.size);
  }

  follow(cursor: Cursor, visit: (stored: Stored) => void): void {
    cursor.position = Math.max(cursor.position, this.#dropped.size);
    for (; cursor.position < this.#tail.size; cursor.position++) {
      visit(this.#records.get(cursor.position + 1) as Stored);
    }
  }

  records(): Stored[] {
    return [...this.#records.values()];
  }

  async verify(): Promise<number> {
    const end = this.records().reduce(step, this.#dropped);
    if (end.head !== this.#tail.head) throw new BrokenChain(end.size + 1, "it is missing.");
    return this.#records.size;
  }
}
