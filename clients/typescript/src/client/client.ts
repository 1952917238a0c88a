/** A way to the daemon. It connects when first used, and keeps no idle process alive. */

import { hitList } from "./hits.ts";
import { absolutePath, defaultSocket } from "./places.ts";
import type { HitList, Options, Reply, UsageRow } from "./protocol.ts";
import { Session } from "./session.ts";
import { Transport } from "./transport.ts";

export interface ClientOptions {
  socket?: string;
  /** How many seconds the daemon may stay silent, on top of any wait that was asked for. */
  timeout?: number;
  /** For how many seconds a request is sent again while the daemon is away or busy. */
  retry_seconds?: number;
}

export class Client {
  readonly socket: string;
  readonly #transport: Transport;

  constructor({ socket, timeout = 120, retry_seconds = 15 }: ClientOptions = {}) {
    this.socket = socket ? absolutePath(socket) : defaultSocket();
    this.#transport = new Transport(this.socket, timeout, retry_seconds);
  }

  /** Return a handle, whether or not the session exists yet. */
  session(name: string): Session {
    return new Session(this.#transport, name);
  }

  /** Return a page of sessions, newest first. Pass its `next` as `cursor` for more. */
  listSessions(options: Options<"list"> = {}): Promise<Reply<"list">> {
    return this.#transport.request("list", options);
  }

  /** Add up the tokens and cost that agents recorded, by default for each quarter hour. */
  async usage(options: Options<"usage"> = {}): Promise<UsageRow[]> {
    return (await this.#transport.request("usage", options)).rows;
  }

  /** Import an agent's session file, or one `conversation` of its database, or what is new. */
  importFile(
    file: string,
    session?: string,
    options: Options<"import", "file"> = {},
  ): Promise<Reply<"import">> {
    return this.#transport.request("import", { ...options, file: absolutePath(file), session });
  }

  /** Find plain text in all sessions. */
  async search(query: string, options: Options<"search", "query"> = {}): Promise<HitList> {
    return hitList(await this.#transport.request("search", { ...options, query }));
  }

  /** List the sessions that changed a file or made a commit, newest first. */
  blame(target: string, options: Options<"blame", "target"> = {}): Promise<Reply<"blame">> {
    return this.#transport.request("blame", { cwd: process.cwd(), ...options, target });
  }

  /** Return what a new conversation in the project, a name or an absolute folder, should know. */
  brief(project: string, options: Options<"brief", "project"> = {}): Promise<Reply<"brief">> {
    return this.#transport.request("brief", { ...options, project });
  }

  /** Return what has changed in the list since the cursor `since`, and the next cursor. */
  changes(
    project: string,
    since: string | undefined,
    options: Options<"changes", "project" | "since"> = {},
  ): Promise<Reply<"changes">> {
    return this.#transport.request("changes", { ...options, project, since });
  }

  /** Return the project's list, or with no project what holds everywhere. */
  memories(
    project?: string,
    options: Options<"memories", "project"> = {},
  ): Promise<Reply<"memories">> {
    return this.#transport.request("memories", { ...options, project });
  }

  /** Have the model read what is new in the project. After `timeout` it goes on unwatched. */
  learn(project: string, options: Options<"learn", "project"> = {}): Promise<Reply<"learn">> {
    return this.#transport.request("learn", { timeout: 1800, ...options, project });
  }

  /** Pin a text and return its id. With `everywhere`, give no project. A model is by "agent". */
  async remember(
    project: string | undefined,
    text: string,
    options: Options<"remember", "project" | "text"> = {},
  ): Promise<string> {
    return (await this.#transport.request("remember", { ...options, project, text })).id;
  }

  /** Take any one line off the list, or `undo` that. To forget an entry, ask its session. */
  async forget(
    project: string | undefined,
    id: string,
    options: Options<"forget", "project" | "id"> = {},
  ): Promise<void> {
    await this.#transport.request("forget", { ...options, project, id });
  }

  /** Take a text out of the whole store, and keep it out. The reply says what held it. */
  redact(text: string, options: Options<"redact", "text"> = {}): Promise<Reply<"redact">> {
    return this.#transport.request("redact", { ...options, text });
  }

  /** List those with sessions or memories, the last used first; with `all`, every one. */
  projects(options: { all?: boolean } = {}): Promise<Reply<"projects">> {
    return this.#transport.request("projects", options);
  }

  /** Move its sessions and memories to the trash, or with `undo` bring them back. */
  deleteProject(
    project: string,
    options: Options<"delete-project", "project"> = {},
  ): Promise<Reply<"delete-project">> {
    return this.#transport.request("delete-project", { ...options, project });
  }

  /** Make `project` part of `into`, or with `undo` a project of its own again. */
  mergeProjects(
    project: string,
    options: Options<"merge-projects", "project">,
  ): Promise<Reply<"merge-projects">> {
    return this.#transport.request("merge-projects", { ...options, project });
  }

  /** Remove for good the trash, and idle sessions last written over so many seconds ago. */
  prune(olderThan: number, options: Options<"prune", "older_than"> = {}): Promise<Reply<"prune">> {
    return this.#transport.request("prune", { ...options, older_than: olderThan });
  }

  status(): Promise<Reply<"status">> {
    return this.#transport.request("status", {});
  }

  /** Close every connection, which fails the calls under way. A later call opens a new one. */
  close(): void {
    this.#transport.close();
  }
}
