/** The daemon that tests/clients/test_typescript.py has started, and a relay in front of it. */

import { ok } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createConnection, createServer, type Socket } from "node:net";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";
import { FrameReader } from "../src/client/frames.ts";
import { Client, type JsonObject } from "../src/client/index.ts";

export function given(variable: string): string {
  const value = process.env[variable];
  ok(value, `${variable} is not set; run "pytest tests/clients/test_typescript.py"`);
  return value;
}

export const socket = given("TEST_SOCKET");
export const client = new Client({ socket });

export function unusedPath(): string {
  return join(dirname(socket), randomUUID().slice(0, 8));
}

export function user(id: string, parentId: string | null, content = id) {
  const message = { role: "user", content };
  return { type: "message", id, parentId, timestamp: "2026-01-05T09:00:00.000Z", message };
}

export function ids(entries: readonly { id: string }[]): string[] {
  return entries.map(({ id }) => id);
}

/** Passes requests on to the daemon, records both directions, and fails on demand. */
export class Relay {
  readonly path = unusedPath();
  readonly requests: JsonObject[] = [];
  readonly replies: JsonObject[] = [];
  /** The next reply to this operation is lost, together with its connection. */
  loseReplyTo: string | undefined;
  readonly #server = createServer((near) => this.#serve(near));
  readonly #peers = new Set<Socket>();

  static async start(t: TestContext): Promise<Relay> {
    const relay = new Relay();
    await relay.listen();
    t.after(() => relay.stop());
    return relay;
  }

  async listen(): Promise<void> {
    await once(this.#server.listen(this.path), "listening");
  }

  stop(): void {
    this.#server.close();
    for (const peer of this.#peers) peer.destroy();
  }

  sent(op: string): JsonObject[] {
    return this.requests.filter((request) => request.op === op);
  }

  #serve(near: Socket): void {
    const far = createConnection(socket);
    const [requests, replies] = [new FrameReader(), new FrameReader()];
    let op: unknown;
    this.#peers.add(near);
    near.on("error", () => far.destroy()).on("close", () => far.destroy());
    near.on("data", (chunk: Buffer) => {
      const body = requests.feed(chunk);
      if (body) {
        this.requests.push(JSON.parse(body.toString()));
        op = this.requests.at(-1)?.op;
      }
      far.write(chunk);
    });
    far.on("data", (chunk: Buffer) => {
      if (op === this.loseReplyTo) {
        this.loseReplyTo = undefined;
        near.destroy();
        return;
      }
      const body = replies.feed(chunk);
      if (body) this.replies.push(JSON.parse(body.toString()));
      near.write(chunk);
    });
  }
}
