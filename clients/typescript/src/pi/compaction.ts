/**
 * A compaction for pi, made from the daemon's dry run. pi writes the entry itself.
 *
 * There is an answer only if the daemon sees the very messages that pi does, so that nothing is
 * dropped unread, and `firstKeptEntryId` is on pi's branch. Without one, pi asks its model.
 */

import { isDeepStrictEqual } from "node:util";
import type { CompactionResult, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import type { Compaction, Leaf, Session } from "../client/index.ts";

/** What pi knows when it asks. */
export interface Situation {
  reason: SessionBeforeCompactEvent["reason"];
  leaf: Leaf;
  /** The messages of pi's context, each with its entry's id. */
  context: readonly { id: string; message: unknown }[];
  contextWindow: number;
  settings: { keepRecentTokens: number; reserveTokens: number };
  /** Where pi itself would cut. */
  firstKeptEntryId: string;
  tokensBefore: number;
}

const CHARACTERS_PER_TOKEN = 4;

export async function planCompaction(
  copy: Session,
  situation: Situation,
): Promise<CompactionResult | undefined> {
  const { leaf, context, settings, tokensBefore } = situation;
  const seenByPi = context.map(({ id }) => id);
  if (!isDeepStrictEqual((await copy.readContext(leaf)).ids, seenByPi)) return undefined;
  // The daemon counts otherwise than pi, and its summary is longer, so it may have to keep less.
  for (const share of [1, 0.5, 0]) {
    const keep_tokens = Math.floor(settings.keepRecentTokens * share);
    const plan = await copy.compact({ dry_run: true, leaf, keep_tokens });
    if (plan.summary === null || plan.tokens_after >= roomFor(situation)) continue;
    return {
      summary: plan.summary,
      // pi takes null for "keep nothing", though its type does not say so.
      firstKeptEntryId: (plan.first_kept ?? ownCutIfItFits(plan, situation)) as string,
      tokensBefore,
      details: { sessionmemd: { version: 1 } },
    };
  }
  return undefined;
}

/** Return the size that the new context must stay under. */
function roomFor({ reason, contextWindow, settings, tokensBefore }: Situation): number {
  const threshold = contextWindow - settings.reserveTokens;
  // Above the threshold pi compacts again at once, but its own cut may not get under it either.
  const room = threshold > settings.keepRecentTokens ? threshold : contextWindow;
  return reason === "overflow" ? Math.min(room, tokensBefore) : room;
}

/**
 * The daemon keeps nothing when the newest message is past its own limit. The model may not have
 * read that message yet, and any cut is safe, because the notes reach to the leaf.
 */
function ownCutIfItFits(plan: Compaction, situation: Situation): string | null {
  const { context, firstKeptEntryId, reason } = situation;
  const start = context.findIndex(({ id }) => id === firstKeptEntryId);
  // pi's cut may be at an entry that is no message; the whole context bounds what it keeps.
  const tokens = JSON.stringify(context.slice(Math.max(start, 0))).length / CHARACTERS_PER_TOKEN;
  const fits = reason !== "overflow" && plan.tokens_after + tokens < roomFor(situation);
  return fits ? firstKeptEntryId : null;
}
