import { equal, match, ok } from "node:assert/strict";
import { test } from "node:test";
import type { Message } from "../src/client/index.ts";
import { forTerminal, listHits, showMessage } from "../src/pi/wording.ts";

function said(text: string, images = 0): Message {
  return { id: "a", role: "user", time: null, text, images, calls: [], results: [] };
}

test("a long entry comes in pages that say where to go on", () => {
  const entry = said(`x${"🙂".repeat(15_000)}the end`);
  const first = showMessage(entry, 0);
  ok(first.isWellFormed());
  match(first, /\[10008 more characters at offset 20000\]$/);
  match(showMessage(entry, 20_000), /the end$/);
});

test("an image is named, and its bytes are left out", () => {
  match(showMessage(said("", 1), 0), /\n\(an image\)$/);
});

test("a hit is one line, and names its session if that is another", () => {
  const hits = ["own", "other"].map((session) => ({
    session,
    id: "a",
    snippet: "x\ny",
    answer: null,
  }));
  equal(listHits(hits, "own", true), '[a] x y\n[a] in session "other" x y');
});

test("an incomplete search does not say that nothing matches", () => {
  equal(listHits([], "own", true), "Nothing matches.");
  match(listHits([], "own", false), /^Some sessions are still being indexed/);
});

test("escape sequences do not reach the terminal", () => {
  equal(forTerminal("\x1b[31mred\x1b]0;title\x07\r\x1b\n\tnext"), "red\n\tnext");
});
