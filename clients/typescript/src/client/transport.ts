/**
 * Requests, sent until they are answered or patience runs out. Each takes a connection of its own
 * from the pool, so none holds up another. Every request must be safe to repeat.
 */

import { AsyncLocalStorage } from "node:async_hooks";
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Connection, unavailable } from "./connection.ts";
import { Busy, DaemonUnavailable } from "./errors.ts";
import { decodeReply, encodeRequest } from "./frames.ts";
import { Lease } from "./lease.ts";
import type { JsonObject, Op, Reply, Request } from "./protocol.ts";

const CONNECTIONS_KEPT = 16;
const FIRST_CONTACT_SECONDS = 0.3;
const LONGEST_PAUSE_MS = 250;

export class Transport {
  readonly #path: string;
  readonly #timeout: number;
  readonly #retrySeconds: number;
  readonly #leases = new AsyncLocalStorage<ReadonlyMap<unknown, Lease>>();
  #idle: Connection[] = [];
  #closing = newClosing();
  #hasAnswered = false;

  constructor(path: string, timeout: number, retrySeconds: number) {
    this.#path = path;
    this.#timeout = timeout;
    this.#retrySeconds = retrySeconds;
  }

  async request<O extends Op>(op: O, fields: Request<O>): Promise<Reply<O>> {
    const request: JsonObject = { op, ...fields };
    const lease = this.#leases.getStore()?.get(op === "fork" ? request.to : request.session);
    if (lease && !lease.isOver && !waitingTime(request)) {
      return (await lease.request(encodeRequest(request))) as Reply<O>;
    }
    const [connection, reply] = await this.#requestWithRetries(request);
    this.#keep(connection);
    return reply as Reply<O>;
  }

  /** Run `work` under a lease, which carries the requests for that session that `work` makes. */
  async withLease<T>(fields: Request<"lock">, work: () => Promise<T>): Promise<T> {
    const outer = this.#leases.getStore();
    if (outer?.get(fields.session)?.isOver === false) return work();
    const [connection] = await this.#requestWithRetries({ op: "lock", ...fields });
    const lease = new Lease(fields.session, connection, this.#timeout);
    try {
      return await this.#leases.run(new Map(outer).set(fields.session, lease), work);
    } finally {
      await lease.release();
    }
  }

  close(): void {
    this.#closing.abort();
    this.#closing = newClosing();
    this.#idle = [];
  }

  async #requestWithRetries(request: JsonObject): Promise<[Connection, JsonObject]> {
    const frame = encodeRequest(request);
    const closing = this.#closing.signal;
    let firstFailure: number | undefined;
    for (let pause = 0; ; pause = Math.min(2 * pause + 5, LONGEST_PAUSE_MS)) {
      try {
        return await this.#attempt(frame, this.#timeout + waitingTime(request));
      } catch (error) {
        firstFailure ??= performance.now();
        const isLate = performance.now() - firstFailure >= this.#patience() * 1000;
        // One more attempt is always made: a kept connection may have led to an earlier daemon.
        if (!mayPass(error) || (isLate && pause > 0)) throw error;
      }
      this.#closeIdle();
      await Promise.allSettled([sleep(pause, undefined, { signal: closing })]);
      if (closing.aborted) throw unavailable(this.#path, "closed");
    }
  }

  async #attempt(frame: Buffer, seconds: number): Promise<[Connection, JsonObject]> {
    const connection = this.#idle.pop() ?? new Connection(this.#path, this.#closing.signal);
    const body = await connection.exchange(frame, seconds);
    this.#hasAnswered = true;
    try {
      return [connection, decodeReply(body)];
    } catch (refusal) {
      this.#keep(connection);
      throw refusal;
    }
  }

  /** Until a daemon has answered, nothing suggests a restart that is worth waiting for. */
  #patience(): number {
    if (this.#hasAnswered) return this.#retrySeconds;
    return Math.min(this.#retrySeconds, FIRST_CONTACT_SECONDS);
  }

  #keep(connection: Connection): void {
    if (this.#idle.length < CONNECTIONS_KEPT) this.#idle.push(connection);
    else connection.close();
  }

  #closeIdle(): void {
    for (const connection of this.#idle.splice(0)) connection.close();
  }
}

function newClosing(): AbortController {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal); // Every connection listens.
  return closing;
}

function mayPass(error: unknown): boolean {
  if (error instanceof DaemonUnavailable) {
    return error.details.reason === "absent" || error.details.reason === "gone";
  }
  return error instanceof Busy;
}

/** How long the daemon has been asked to wait before it answers. */
function waitingTime(request: JsonObject): number {
  const seconds = request.timeout ?? request.wait;
  return typeof seconds === "number" && seconds > 0 ? seconds : 0;
}
