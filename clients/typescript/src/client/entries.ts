/** Building entries. A write gets its id before the first attempt, which makes a retry safe. */

import { randomBytes } from "node:crypto";
import type { JsonObject, NewEntry } from "./protocol.ts";

export type Content = string | JsonObject[];

export function newEntryId(): string {
  return randomBytes(8).toString("hex");
}

export function withId(entry: NewEntry): NewEntry & { id: string } {
  return { ...entry, id: entry.id ?? newEntryId() };
}

/** Return an entry with all that pi needs in order to resume from it. */
export function messageEntry(role: string, content: Content, fields: JsonObject): NewEntry {
  const message = { role, ...bodyFor(role, content), timestamp: Date.now(), ...fields };
  return { type: "message", message };
}

function bodyFor(role: string, content: Content): JsonObject {
  const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
  if (role === "toolResult") return { content: blocks, isError: false };
  if (role !== "assistant") return { content };
  const amounts = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return {
    content: blocks,
    api: "unknown",
    provider: "unknown",
    model: "unknown",
    usage: { ...amounts, totalTokens: 0, cost: { ...amounts, total: 0 } },
    stopReason: blocks.some((block) => block.type === "toolCall") ? "toolUse" : "stop",
  };
}
