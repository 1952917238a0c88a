/**
 * One pi session's tie to the daemon: the mirror, the bounds on every wait, and what the user is
 * told. Work in the background never rejects, and says each kind of trouble once.
 */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { unavailable } from "../client/connection.ts";
import {
  Client,
  DaemonUnavailable,
  Excluded,
  type Session,
  SessionMemError,
} from "../client/index.ts";
import { isGuest } from "./guests.ts";
import { Mirror, type Snapshot } from "./mirror.ts";

export type PiSession = ExtensionContext["sessionManager"];

const SECONDS = {
  /** The mirror's requests are small, so a daemon that is silent for this long has hung. */
  silence: 5,
  /** For a compaction or a search, the daemon may first have a long backlog to read. */
  answer: 20,
  /** The daemon answers `brief` in half a second, however much it has yet to read. */
  brief: 1.5,
  shutdown: 1.5,
  /** All that a daemon gets when it has hung before. */
  secondChance: 0.25,
} as const;

export class Link {
  /** For questions whose answer pi waits for. Ask them within `ask`. */
  readonly client = new Client({ timeout: SECONDS.answer, retry_seconds: 0 });
  readonly #pi: PiSession;
  /** A host once ran it, so it may hold anyone's words. `import` stores it apart. */
  readonly #isGuest: boolean;
  readonly #mirrorClient = new Client({ timeout: SECONDS.silence, retry_seconds: 0 });
  readonly #mirror: Mirror;
  readonly #warn: (text: string) => void;
  readonly #said = new Set<string>();
  /** Ends each wait that is under way. */
  readonly #waits = new Set<() => void>();
  #copy: Session | undefined;
  #hasConversation = false;
  #hasHung = false;
  #isClosed = false;

  constructor(pi: PiSession, warn: (text: string) => void) {
    const origin = { header: { ...pi.getHeader(), id: pi.getSessionId() }, cwd: pi.getCwd() };
    this.#pi = pi;
    this.#isGuest = isGuest(pi.getSessionId());
    this.#warn = warn;
    this.#mirror = new Mirror(this.#mirrorClient, origin, (id, refusal) =>
      this.sayOnce("omission", `entry ${id} is left out of the copy: ${refusal.message}`),
    );
  }

  /** The daemon's copy of the session. Which one that is may change, so use it within `ask`. */
  get copy(): Session {
    const { name } = this.#mirror;
    if (this.#copy?.name !== name) this.#copy = this.client.session(name);
    return this.#copy;
  }

  /** We keep what pi keeps: nothing under `--no-session`, and nothing before the first message. */
  get isMirrored(): boolean {
    if (this.#isGuest || this.#pi.getSessionFile() === undefined) return false;
    this.#hasConversation ||= this.#pi.getEntries().some((entry) => {
      const role = entry.type === "message" ? entry.message?.role : undefined;
      return role === "user" || role === "assistant";
    });
    return this.#hasConversation;
  }

  /** Bring the copy up to date in the background. */
  sync(): void {
    this.#level(this.#snapshot()).catch((error) => this.report(error));
  }

  endTurn(): void {
    this.#mirror.noteSample();
    this.sync();
  }

  /** Bring the copy up to date, then run `question`. Rejects if either is slow, or on `signal`. */
  async ask<T>(question: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    await this.#within(SECONDS.answer, this.#level(this.#snapshot()), signal);
    return this.#within(SECONDS.answer, question(), signal);
  }

  /** Run a question that does not need the copy, and that a turn is waiting for. */
  askBriefly<T>(question: () => Promise<T>, extraSeconds = 0): Promise<T> {
    return this.#within(SECONDS.brief + extraSeconds, question());
  }

  /** Flush briefly, leaving the copy's leaf where pi will resume its file: at the last entry. */
  async close(): Promise<void> {
    const entries = this.#pi.getEntries();
    const flushed = this.#level({ entries, leaf: entries.at(-1)?.id ?? null });
    await this.#within(SECONDS.shutdown, flushed).catch((error) => this.report(error));
    this.#isClosed = true;
    this.#mirror.stop();
    this.#mirrorClient.close();
    this.client.close();
  }

  report(error: unknown): void {
    if (error instanceof Excluded) return; // The user has asked for that.
    const kind = error instanceof SessionMemError ? error.code : "fault";
    const cause = error instanceof Error ? error.message : String(error);
    this.sayOnce(kind, `${cause}. pi works as usual, and the copy catches up when it can`);
  }

  sayOnce(kind: string, text: string): void {
    if (this.#isClosed || this.#said.has(kind)) return;
    this.#said.add(kind);
    this.#warn(`sessionmemd: ${text}.`);
  }

  #snapshot(): Snapshot {
    return { entries: this.#pi.getEntries(), leaf: this.#pi.getLeafId() };
  }

  async #level(snapshot: Snapshot): Promise<void> {
    if (!this.isMirrored) return;
    try {
      await this.#mirror.sync(snapshot);
    } catch (error) {
      this.#hasHung = error instanceof DaemonUnavailable && error.details.reason === "silent";
      if (this.#hasHung) for (const giveUp of this.#waits) giveUp();
      throw error;
    }
    this.#hasHung = false;
    this.#said.delete("unavailable"); // The next outage is news again.
  }

  /** Stop waiting for `work`, which itself goes on. */
  async #within<T>(seconds: number, work: Promise<T>, signal?: AbortSignal): Promise<T> {
    const { promise: cutShort, reject } = Promise.withResolvers<never>();
    const giveUp = () => reject(unavailable(this.client.socket, "silent"));
    const cancel = () => reject(signal?.reason);
    const timer = setTimeout(giveUp, 1000 * (this.#hasHung ? SECONDS.secondChance : seconds));
    this.#waits.add(giveUp);
    signal?.addEventListener("abort", cancel);
    if (signal?.aborted) cancel();
    try {
      return await Promise.race([work, cutShort]);
    } finally {
      clearTimeout(timer);
      this.#waits.delete(giveUp);
      signal?.removeEventListener("abort", cancel);
    }
  }
}
