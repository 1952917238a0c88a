import { equal, ok } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { planCompaction, type Situation } from "../src/pi/compaction.ts";
import { client, user } from "./daemon.ts";

const SENTENCE = "The quick brown fox jumps over the lazy dog. ";
const TWENTY_MESSAGES: string[] = Array(20).fill(SENTENCE.repeat(100));

async function planFor(texts: string[], changes: Partial<Situation> = {}) {
  const copy = client.session(randomUUID());
  const entries = texts.map((text, n) => user(`${n}`, n ? `${n - 1}` : null, text));
  await copy.appendMany(entries);
  const last = `${texts.length - 1}`;
  return planCompaction(copy, {
    reason: "threshold",
    leaf: last,
    context: entries,
    contextWindow: 200_000,
    settings: { keepRecentTokens: 14_000, reserveTokens: 1000 },
    tokensBefore: 199_500,
    ...changes,
  });
}

async function keptOfTwenty(changes: Partial<Situation>): Promise<number> {
  const plan = await planFor(TWENTY_MESSAGES, changes);
  ok(plan);
  return 20 - Number(plan.firstKeptEntryId);
}

test("pi's setting says how much is kept, unless that would not fit or drop nothing", async () => {
  const keeping = (keepRecentTokens: number) => ({
    settings: { keepRecentTokens, reserveTokens: 1000 },
  });
  const usual = await keptOfTwenty({});
  ok((await keptOfTwenty(keeping(7000))) < usual);
  ok((await keptOfTwenty({ contextWindow: 15_001 })) < usual);
  ok((await keptOfTwenty({ reason: "overflow", tokensBefore: 14_000 })) < usual);
  ok((await keptOfTwenty(keeping(35_000))) < 20);
});

test("pi is left to it when nothing can be dropped, or nothing fits", async () => {
  equal(await planFor(["one", "two"]), undefined);
  equal(await planFor(TWENTY_MESSAGES, { contextWindow: 20 }), undefined);
});

test("pi is left to it when the daemon sees other messages", async () => {
  equal(await planFor(TWENTY_MESSAGES, { context: [{ id: "19", message: {} }] }), undefined);
});

test("a huge newest message is kept if there is room for it", async () => {
  const texts = ["one", SENTENCE.repeat(6000)];
  equal((await planFor(texts))?.firstKeptEntryId, "1");
  equal((await planFor(texts, { contextWindow: 50_000 }))?.firstKeptEntryId, null);
  equal((await planFor(texts, { reason: "overflow" }))?.firstKeptEntryId, null);
});
