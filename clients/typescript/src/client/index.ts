/** The Node client of sessionmemd: all of its public names. */

export { Client, type ClientOptions } from "./client.ts";
export * from "./errors.ts";
export type {
  Compaction,
  Context,
  Damage,
  Description,
  Entry,
  Extraction,
  Filters,
  Hit,
  HitList,
  JsonObject,
  Leaf,
  Listed,
  Memory,
  Message,
  NewEntry,
  Project,
  Reply,
  Role,
  Sampled,
  UsageRow,
} from "./protocol.ts";
export type { Session } from "./session.ts";
