/**
 * One connection, with at most one request on it. After any failure it is closed.
 *
 * It keeps the process alive only while a reply is due.
 */

import { statSync } from "node:fs";
import { createConnection, type Socket } from "node:net";
import { DaemonUnavailable } from "./errors.ts";
import { FrameReader } from "./frames.ts";

/** Why a daemon is unavailable, as `details.reason`. */
export type Reason = "absent" | "foreign" | "gone" | "silent" | "closed";

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function unavailable(path: string, reason: Reason): DaemonUnavailable {
  const messages = {
    absent:
      `no daemon answers at ${path}. Start one with \`sessionmemd serve\` or ` +
      "`systemctl --user start sessionmemd.socket`, or set SESSIONMEMD_SOCKET",
    foreign: `another user owns ${path}; choose your own socket`,
    gone: `the daemon at ${path} went away before it answered`,
    silent: `the daemon at ${path} did not answer in time`,
    closed: "the client was closed before the daemon answered",
  };
  return new DaemonUnavailable(messages[reason], { reason });
}

export class Connection {
  readonly #path: string;
  readonly #socket: Socket;
  readonly #frames = new FrameReader();
  #pending: PromiseWithResolvers<Buffer> | undefined;
  #hasConnected = false;

  /** `closing` closes the connection when it is aborted. */
  constructor(path: string, closing: AbortSignal) {
    requireOwnSocket(path);
    const close = () => this.close();
    closing.addEventListener("abort", close);
    this.#path = path;
    this.#socket = createConnection({ path })
      .on("connect", () => {
        this.#hasConnected = true;
      })
      .on("data", (chunk: Buffer) => this.#receive(chunk))
      .on("timeout", () => this.#giveUp())
      .on("end", () => this.#fail("gone"))
      .on("error", () => this.#fail(this.#hasConnected ? "gone" : "absent"))
      .on("close", () => closing.removeEventListener("abort", close));
  }

  get isOpen(): boolean {
    return !this.#socket.destroyed;
  }

  /** Send a frame and return the reply's body, unless the daemon is silent for `seconds`. */
  exchange(frame: Buffer, seconds: number): Promise<Buffer> {
    if (!this.isOpen) return Promise.reject(unavailable(this.#path, "gone"));
    this.#pending = Promise.withResolvers();
    this.#socket.ref().setTimeout(Math.min(seconds * 1000, LONGEST_TIMER_MS));
    this.#socket.write(frame);
    return this.#pending.promise;
  }

  close(): void {
    this.#fail("closed");
  }

  #receive(chunk: Buffer): void {
    const body = this.#frames.feed(chunk);
    if (!body) return;
    this.#socket.unref().setTimeout(0);
    this.#pending?.resolve(body);
    this.#pending = undefined;
  }

  /** If it was this process that stood still, the reply is there, and is read first. */
  #giveUp(): void {
    const received = this.#socket.bytesRead;
    setImmediate(() => {
      if (this.#socket.bytesRead === received) this.#fail("silent");
    });
  }

  #fail(reason: Reason): void {
    this.#socket.destroy();
    this.#pending?.reject(unavailable(this.#path, reason));
    this.#pending = undefined;
  }
}

/** Node cannot ask for a peer's credentials, so the socket's owner stands in for them. */
function requireOwnSocket(path: string): void {
  let owner: number;
  try {
    owner = statSync(path).uid;
  } catch {
    throw unavailable(path, "absent");
  }
  if (owner !== 0 && owner !== process.geteuid?.()) throw unavailable(path, "foreign");
}
