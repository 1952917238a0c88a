/**
 * pi's entries as the daemon can take them, with no IO.
 *
 * pi opens files that the daemon would not write. Here every entry has an id of its own, and every
 * link names an earlier entry. A broken link is replaced by what pi makes of it.
 */

import type { JsonObject, NewEntry } from "../client/index.ts";

export type Outgoing = NewEntry & { id: string; parentId: string | null };

const ID_LENGTH = 1024;
const BATCH_ENTRIES = 500;
// pi stands still while a batch is encoded.
const BATCH_CHARACTERS = 256 * 1024;

export class Outbox {
  readonly entries: Outgoing[] = [];
  readonly #ids = new Set<unknown>();
  #taken = 0;

  /** Take what is new in pi's entries, which only ever grow. */
  take(all: readonly unknown[]): void {
    for (const entry of all.slice(this.#taken)) {
      if (hasId(entry) && !this.has(entry.id)) {
        this.entries.push(this.#relink(entry));
        this.#ids.add(entry.id);
      }
    }
    this.#taken = all.length;
  }

  has(id: unknown): id is string {
    return this.#ids.has(id);
  }

  /** Return the next entries from `start`: a bounded batch, or one big entry by itself. */
  batchAt(start: number): Outgoing[] {
    const batch: Outgoing[] = [];
    let size = 0;
    for (const entry of this.entries.slice(start, start + BATCH_ENTRIES)) {
      size += JSON.stringify(entry).length;
      if (size > BATCH_CHARACTERS && batch.length > 0) break;
      batch.push(entry);
    }
    return batch;
  }

  #relink(entry: NewEntry & { id: string }): Outgoing {
    // pi's context starts at an entry whose parent it cannot find.
    const linked: Outgoing = {
      ...entry,
      parentId: this.has(entry.parentId) ? entry.parentId : null,
    };
    if (entry.firstKeptEntryId != null && !this.has(entry.firstKeptEntryId)) {
      linked.firstKeptEntryId = entry.id; // pi keeps nothing then.
    }
    if (entry.targetId != null && !this.has(entry.targetId)) {
      return standIn(linked, "its target is missing");
    }
    return linked;
  }
}

/** Return what holds an entry's place in the tree, so that its descendants can be stored. */
export function standIn({ id, parentId }: Outgoing, reason: string): Outgoing {
  const data = { version: 1, reason };
  return { type: "custom", id, parentId, customType: "sessionmemd.omitted", data };
}

/** Return the other entries that must be stored before this one. */
export function linksOf(entry: Outgoing): string[] {
  const links = [entry.parentId, entry.targetId, entry.firstKeptEntryId];
  return links.filter((link) => typeof link === "string").filter((link) => link !== entry.id);
}

function hasId(entry: unknown): entry is NewEntry & { id: string } {
  const id = (entry as JsonObject | null)?.id;
  return typeof id === "string" && id.length > 0 && id.length <= ID_LENGTH;
}
