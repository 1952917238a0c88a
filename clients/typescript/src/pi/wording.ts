/** Entries and search hits as plain text, for the model and for the terminal. */

import { stripVTControlCharacters } from "node:util";
import type { Hit, Message } from "../client/index.ts";

const PAGE_CHARACTERS = 20_000;
const INCOMPLETE =
  "Some sessions are still being indexed, so there may be more. Search again soon.";

/** pi's forks reuse entry ids, so a hit from elsewhere names its session. */
export function listHits(
  hits: readonly Pick<Hit, "session" | "id" | "snippet" | "answer">[],
  ownSession: string,
  isComplete: boolean,
): string {
  const lines = hits.map(({ session, id, snippet, answer }) => {
    const place = session === ownSession ? "" : ` in session ${JSON.stringify(session)}`;
    const reply = answer ? ` → answer [${answer.id}] ${answer.snippet}` : "";
    return `[${id}]${place} ${(snippet + reply).replace(/\s+/g, " ")}`;
  });
  if (!isComplete) lines.push(INCOMPLETE);
  return lines.join("\n") || "Nothing matches.";
}

/** Return one page of what an entry says, so that a fetch cannot flood the context. */
export function showMessage(message: Message, offset: number): string {
  const { id, role, time, text, images, calls, results } = message;
  const date = time === null ? "" : `, ${new Date(time * 1000).toJSON()}`;
  const parts = [
    text,
    images ? `(${images === 1 ? "an image" : `${images} images`})` : "",
    ...calls.map((call) => `${call.name} ${JSON.stringify(call.arguments)}`),
    ...results.map((result) => result.text),
  ];
  return page(`[${id}] ${role}${date}`, parts.filter(Boolean).join("\n"), offset);
}

function page(heading: string, text: string, offset: number): string {
  const end = offset + PAGE_CHARACTERS;
  const rest = end < text.length ? `\n[${text.length - end} more characters at offset ${end}]` : "";
  // A page may end inside a surrogate pair, which providers refuse.
  return `${heading}\n${text.slice(offset, end)}${rest}`.toWellFormed();
}

export function forTerminal(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, "");
}
