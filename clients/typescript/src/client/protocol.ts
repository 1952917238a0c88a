/**
 * The request and the reply of each operation, under the names that they have on the wire.
 *
 * Times are seconds. Where a field is a `Leaf`, null means "no leaf", and leaving it out means the
 * current one, or no check.
 */

export type JsonObject = { [field: string]: unknown };
export type Leaf = string | null;

/** An entry to append. What it lacks of `id`, `parentId` and `timestamp` is filled in. */
export type NewEntry = JsonObject & { type: string; id?: string; parentId?: string | null };
export type Entry = NewEntry & { id: string; parentId: string | null; timestamp: string };

export interface Update {
  leaf: Leaf;
  cursor: string;
  delta: boolean;
}

/** What a model is sent. `ids[n]` names the entry that gave `messages[n]`. */
export interface Context {
  messages: JsonObject[];
  ids: string[];
  leaf: Leaf;
  model: { provider?: string; modelId?: string } | null;
  thinking_level: string | null;
}

type Author = "user" | "agent";

/** One line of a project's list. A source's `quote` is the evidence for a model's wording. */
export interface Memory {
  id: string;
  text: string;
  kind: "rule" | "decision" | "fact" | "howto" | "trap" | "open";
  by: Author | "quote" | "model";
  time: number;
  sources: { session: string; id: string; quote: string | null }[];
  state: "current" | "replaced" | "forgotten";
  replaced_by: string | null;
  everywhere: boolean;
}

/** `memories` are the ids that it shows. `cursor` and `marker` come if a `reader` was named. */
export interface Brief {
  brief: string;
  sessions: string[];
  complete: boolean;
  memories: string[];
  cursor: string | null;
  marker: string | null;
}

export interface Sampled {
  decision: "started" | "queued" | "skipped";
  reason: string;
  context_tokens: number;
}

export interface Extraction {
  outcome: "idle" | "done" | "failed" | "stale" | "timeout";
  through: string | null;
  last_error: string | null;
}

/** A null `summary` means nothing to drop. With a summary, a null `first_kept` keeps nothing. */
export interface Compaction {
  summary: string | null;
  first_kept: string | null;
  tokens_before: number;
  tokens_after: number;
  id: string | null;
  /** Messages that go before the summary, if there are any. */
  carried?: JsonObject[];
}

export interface Damage {
  kind: string;
  line: number;
  message: string;
  guess: boolean;
}

export interface Description {
  header: JsonObject | null;
  file: string;
  name: string | null;
  leaf: Leaf;
  entry_count: number;
  stats: {
    message_count: number;
    cached_tokens: number;
    uncached_tokens: number;
    total_tokens: number;
    cost_total: number;
  };
  damage: Damage[];
  /** The daemon's settings exclude the session's project. */
  excluded: boolean;
}

/** Who spoke. `user` is a person; what a harness put in the user's place is `injected`. */
export type Role = "user" | "injected" | "assistant" | "tool" | "system" | "summary";

/** What one entry says, in the same form for every agent. */
export interface Message {
  id: string;
  role: Role;
  time: number | null;
  text: string;
  calls: { id: string; name: string; arguments: unknown }[];
  results: { call_id: string; text: string; is_error: boolean }[];
  images: number;
}

/** `project` is a project's name, or an absolute folder inside one. */
export interface Filters {
  project?: string;
  agent?: string;
  from_time?: number;
  to_time?: number;
}

/** When a session's file was last written, or when its conversation last went on. */
export type Clock = "modified" | "updated";

export interface Listed {
  session: string;
  modified: number;
  bytes: number;
  title: string | null;
  agent: string | null;
  project: string | null;
  /** For a subagent, the session that started it. */
  parent: string | null;
  started: number | null;
  updated: number | null;
  message_count: number;
  total_tokens: number;
  cost_total: number | null;
}

export interface UsageRow {
  key: string | null;
  input_tokens: number;
  output_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
  total_tokens: number;
  /** Null if none was recorded. It leaves out the `unpriced_tokens`. */
  cost_total: number | null;
  unpriced_tokens: number;
  /** What the `estimated_tokens` among those would cost at API prices. */
  cost_estimate: number | null;
  estimated_tokens: number;
}

/** `role` and `time` are the entry's. `title`, `project` and `agent` are its session's. */
export interface Hit {
  session: string;
  id: string;
  snippet: string;
  role: Role | null;
  time: number | null;
  title: string | null;
  project: string | null;
  agent: string | null;
  /** The reply that settled it, in the same session. If the hit is that reply, more of it. */
  answer: { id: string; snippet: string } | null;
}

/** `id` and `time` are those of the last of the session's `count` changes. */
export interface Change {
  session: string;
  id: string;
  time: number | null;
  request: string | null;
  count: number;
  title: string | null;
  project: string | null;
  agent: string | null;
}

/** A pin, or a line that a model wrote. `project` is null if it holds everywhere. */
export interface FoundMemory {
  id: string;
  text: string;
  kind: string;
  by: string;
  time: number;
  project: string | null;
}

interface AboutHits {
  /** False if some sessions were still being indexed. */
  readonly complete: boolean;
  /** Each word that occurs nowhere, with what was searched for in its place. */
  readonly corrections: Record<string, string>;
  readonly memories: FoundMemory[];
}

export type HitList = Hit[] & AboutHits;

interface OnSession<Fields, Answer> {
  request: { session: string } & Fields;
  reply: Answer;
}

type Nothing = Record<never, never>;

export interface Project {
  project: string;
  folders: string[];
  remotes: string[];
  sessions: number;
  updated: number | null;
  merged: string[];
  excluded: boolean;
}

export interface Operations {
  append: OnSession<{ entries: NewEntry[]; expect_leaf?: Leaf }, { ids: string[]; leaf: Leaf }>;
  "read-path": OnSession<{ leaf?: Leaf; since?: string }, Update & { entries: Entry[] }>;
  "read-context": OnSession<{ leaf?: Leaf; since?: string }, Update & Context>;
  "read-messages": OnSession<
    { leaf?: Leaf; around?: string; limit?: number; cursor?: string; mask?: boolean },
    { messages: Message[]; next: string | null; forgotten?: string[] }
  >;
  secrets: OnSession<Nothing, { secrets: string[] }>;
  "notify-sample": OnSession<{ context_tokens?: number }, Sampled>;
  "wait-for-extraction": OnSession<{ timeout?: number }, Extraction>;
  extract: OnSession<Nothing, Sampled>;
  "read-notes": OnSession<
    { leaf?: Leaf; max_bytes?: number },
    { notes: string; through: string | null; file: string }
  >;
  compact: OnSession<
    {
      keep_tokens?: number;
      max_tokens?: number;
      headroom?: number;
      keep_unanswered?: boolean;
      context_tokens?: number;
      dry_run?: boolean;
      leaf?: Leaf;
      id?: string;
      expect_leaf?: Leaf;
    },
    Compaction
  >;
  create: OnSession<
    { id?: string; cwd?: string; metadata?: JsonObject; project?: string },
    Description
  >;
  describe: OnSession<Nothing, Description>;
  "set-leaf": OnSession<{ leaf: Leaf; id?: string; expect_leaf?: Leaf }, { leaf: Leaf }>;
  "get-entry": OnSession<{ id: string }, { entry: Entry; label: string | null }>;
  "list-entries": OnSession<
    { after?: number; limit?: number; type?: string; wait?: number; cursor?: string },
    { entries: Entry[]; next: number; cursor: string; restarted: boolean }
  >;
  fork: OnSession<{ to: string; leaf?: Leaf; id?: string }, Description>;
  delete: OnSession<{ purge?: boolean; id?: string }, Nothing>;
  lock: OnSession<{ timeout?: number; ttl?: number }, Nothing>;
  unlock: OnSession<Nothing, Nothing>;
  check: OnSession<Nothing, { damage: Damage[] }>;
  repair: OnSession<Nothing, { damage: Damage[] }>;
  list: {
    request: Filters & {
      prefix?: string;
      cwd?: string;
      limit?: number;
      cursor?: string;
      order?: Clock;
      mask?: boolean;
    };
    reply: { sessions: Listed[]; next: string | null };
  };
  usage: {
    request: Filters & { by?: "time" | "project" | "model" | "agent" | "session" };
    reply: { rows: UsageRow[] };
  };
  import: {
    request: {
      file: string;
      session?: string;
      automatic?: boolean;
      agent?: string;
      conversation?: string;
    };
    reply: {
      session: string;
      entry_count: number;
      damage: Damage[];
      agent: string;
      /** Null unless the request was `automatic`. */
      outcome: "new" | "grown" | "unchanged" | "skipped" | null;
      unknown: number;
      reason: string | null;
    };
  };
  search: {
    request: Filters & {
      query: string;
      session?: string;
      all_branches?: boolean;
      limit?: number;
      role?: Role;
      mask?: boolean;
    };
    reply: { hits: Hit[] } & AboutHits;
  };
  blame: {
    request: { target: string; cwd?: string; project?: string; limit?: number; mask?: boolean };
    reply: { changes: Change[]; complete: boolean; file: string | null; commit: string | null };
  };
  brief: {
    request: {
      project: string;
      max_tokens?: number;
      max_bytes?: number;
      exclude?: string;
      timeout?: number;
      standing?: boolean;
      reader?: string;
    };
    reply: Brief;
  };
  changes: {
    request: {
      project: string;
      since?: string;
      reader?: string;
      max_bytes?: number;
      timeout?: number;
    };
    reply: Brief;
  };
  memories: {
    request: { project?: string; all?: boolean; timeout?: number };
    reply: { memories: Memory[]; complete: boolean };
  };
  learn: {
    request: { project?: string; timeout?: number; dry_run?: boolean };
    reply: {
      added: number;
      replaced: number;
      rejected: number;
      tokens: number;
      complete: boolean;
      sessions_left: number;
      error: string | null;
      requests: string[];
    };
  };
  remember: {
    request: {
      text: string;
      project?: string;
      id?: string;
      by?: Author;
      replaces?: string;
      everywhere?: boolean;
      kind?: Memory["kind"];
    };
    reply: { id: string };
  };
  forget: {
    request: { id: string; project?: string; session?: string; undo?: boolean; by?: Author };
    reply: Nothing;
  };
  projects: { request: { all?: boolean }; reply: { projects: Project[] } };
  "delete-project": {
    request: { project: string; purge?: boolean; dry_run?: boolean; undo?: boolean };
    reply: {
      project: string;
      folders: string[];
      sessions: string[];
      subagents: string[];
      memories: number;
      trashed_sessions: number;
      trashed_memories: number;
    };
  };
  "merge-projects": {
    request: { project: string; into?: string; undo?: boolean };
    reply: { project: string; changed: boolean };
  };
  exclusions: { request: { project?: string }; reply: { problems: string[] } };
  redact: {
    request: { text: string; dry_run?: boolean };
    reply: { sessions: number; entries: number; files: number; names: string[] };
  };
  prune: {
    request: { older_than: number; dry_run?: boolean; by?: Clock };
    reply: { sessions: string[]; in_use: string[]; trashed: string[]; bytes: number };
  };
  status: {
    request: Nothing;
    reply: JsonObject & {
      version: string;
      ops: string[];
      tokenizer: string;
      pid: number;
      python?: string;
      set_aside: { session: string; task: string; reason: string }[];
      nameless: string[];
    };
  };
}

export type Op = keyof Operations;
export type Request<O extends Op> = Operations[O]["request"];
export type Reply<O extends Op> = Operations[O]["reply"];

/** The fields of a request that a method leaves to its caller. */
export type Options<O extends Op, Given extends string = never> = Omit<
  Request<O>,
  "session" | Given
>;
