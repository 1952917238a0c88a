/**
 * What the model is told of the project: the brief at a start, the pins and rules after a
 * compaction, and at a later prompt what has changed. Each message keeps the daemon's cursor, so
 * the branch itself says what it has been told.
 */

import { existsSync } from "node:fs";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Reply, StorageError } from "../client/index.ts";
import type { Link, PiSession } from "./link.ts";

export const NO_BRIEF = "no-project-brief";

/** By this prefix the daemon knows its own words, and keeps them out of notes and search. */
const CUSTOM_TYPE = "sessionmemd.brief";
/** A first prompt waits so long for a daemon that is still reading the project's sessions. */
const PATIENT_SECONDS = 6;

/** `owed` is given next. With nothing owed, changes are: since `cursor`, unless `marker` exists. */
interface Told {
  owed?: "brief" | "whole brief" | "rules";
  cursor?: string;
  marker?: string;
}

export interface BriefMessage {
  customType: string;
  content: string;
  display: false;
  details: Told;
}

export class Briefer {
  readonly #link: Link;
  readonly #pi: PiSession;
  #told: Told | undefined;

  constructor(link: Link, pi: PiSession) {
    this.#link = link;
    this.#pi = pi;
  }

  /** The context has become another, by a compaction or a move in the tree. */
  reset(): void {
    this.#told = undefined;
  }

  /** Return the line for the person at a start. Asking also gets the daemon ready. */
  async announcement(): Promise<string | undefined> {
    if (this.#pi.getBranch().some(isConversation)) return undefined;
    const { brief, memories } = await this.#brief({ timeout: PATIENT_SECONDS });
    if (!brief) return undefined;
    if (!memories.length) return "the agent is told of earlier sessions. See `sessionmemd brief`.";
    const given =
      memories.length === 1 ? "1 memory. See it" : `${memories.length} memories. See them`;
    return `the agent is given ${given} with \`sessionmemd memories\`.`;
  }

  /** Return what is due, or nothing if there is nothing to say in time. */
  async next(): Promise<BriefMessage | undefined> {
    this.#told ??= toldOn(this.#pi.getBranch());
    const told = this.#told;
    if (told.marker && existsSync(told.marker)) return undefined;
    told.marker = undefined; // The daemon places it as it answers, and the answer may get lost.
    try {
      const [reply, owed] = await this.#fetch(told);
      const details = { owed, cursor: reply.cursor ?? undefined };
      this.#told = { ...details, marker: owed ? undefined : (reply.marker ?? undefined) };
      if (!reply.brief) return undefined;
      return { customType: CUSTOM_TYPE, content: reply.brief, display: false, details };
    } catch (error) {
      // A daemon that is away is the copy's news to tell.
      if (error instanceof StorageError) this.#link.sayOnce("brief", `no brief: ${error.message}`);
      return undefined;
    }
  }

  /** Return the daemon's reply, and what is still owed after it. */
  async #fetch({ owed, cursor }: Told): Promise<[Reply<"brief">, Told["owed"]]> {
    const link = this.#link;
    if (owed === "rules") {
      return [await link.askBriefly(() => this.#brief({ standing: true })), undefined];
    }
    if (owed) {
      let reply = await link.askBriefly(() => this.#brief({ exclude: link.copy.name }));
      if (!reply.complete && owed === "brief") {
        const patiently = { exclude: link.copy.name, timeout: PATIENT_SECONDS };
        reply = await link.askBriefly(() => this.#brief(patiently), PATIENT_SECONDS);
      }
      if (reply.complete) return [reply, undefined];
      if (owed === "brief") return [reply, "whole brief"];
    }
    const options = { reader: link.copy.name };
    const changes = () => link.client.changes(this.#pi.getCwd(), cursor, options);
    return [await link.askBriefly(changes), owed];
  }

  #brief(options: { standing?: boolean; exclude?: string; timeout?: number }) {
    const { client, copy } = this.#link;
    return client.brief(this.#pi.getCwd(), { ...options, reader: copy.name });
  }
}

/** Tell whether a message of pi's context is this one. */
export function isSame(candidate: unknown, { customType, content }: BriefMessage): boolean {
  const other = candidate as Partial<BriefMessage> | undefined;
  return other?.customType === customType && other.content === content;
}

function toldOn(branch: readonly SessionEntry[]): Told {
  const last = branch.findLast((entry) => entry.type === "compaction" || isOurs(entry));
  if (last?.type === "compaction") return { owed: "rules" };
  if (last?.type === "custom_message") return { ...(last.details as Told | undefined) };
  return branch.some(isConversation) ? {} : { owed: "brief" };
}

function isOurs(entry: SessionEntry): boolean {
  return entry.type === "custom_message" && entry.customType === CUSTOM_TYPE;
}

function isConversation(entry: SessionEntry): boolean {
  if (entry.type === "message") return ["user", "assistant"].includes(entry.message?.role);
  return entry.type === "compaction" || isOurs(entry);
}
