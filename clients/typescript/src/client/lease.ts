/** A lease and its connection. Nothing is retried: a new connection would hold no lease. */

import type { Connection } from "./connection.ts";
import { Conflict, DaemonUnavailable, LeaseLost } from "./errors.ts";
import { decodeReply, encodeRequest } from "./frames.ts";
import type { JsonObject } from "./protocol.ts";

export class Lease {
  isOver = false;
  readonly #session: string;
  readonly #connection: Connection;
  readonly #timeout: number;
  #queue: Promise<unknown> = Promise.resolve();
  #hasRunOut = false;

  constructor(session: string, connection: Connection, timeout: number) {
    this.#session = session;
    this.#connection = connection;
    this.#timeout = timeout;
  }

  /** Requests that overlap take turns. */
  request(frame: Buffer): Promise<JsonObject> {
    const reply = this.#queue.then(() => this.#exchange(frame));
    this.#queue = Promise.allSettled([reply]);
    return reply;
  }

  /** Closing alone would end the lease too, but perhaps not before the caller's next write. */
  async release(): Promise<void> {
    this.isOver = true;
    const unlock = encodeRequest({ op: "unlock", session: this.#session });
    await Promise.allSettled([this.request(unlock)]);
    this.#connection.close();
  }

  async #exchange(frame: Buffer): Promise<JsonObject> {
    if (this.#hasRunOut) throw this.#lost("ran out");
    try {
      return decodeReply(await this.#connection.exchange(frame, this.#timeout));
    } catch (error) {
      if (error instanceof DaemonUnavailable) throw this.#lost("ended with its connection");
      this.#hasRunOut = error instanceof Conflict && error.details.lease === "expired";
      throw error;
    }
  }

  #lost(how: string): LeaseLost {
    return new LeaseLost(`the lease on "${this.#session}" ${how}; lock and read again`);
  }
}
