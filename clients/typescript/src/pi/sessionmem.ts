/**
 * The pi extension. pi awaits every handler, so only the brief, a compaction, the shutdown and what
 * the user or the model asks for wait for the daemon, each within a bound.
 *
 * It imports only types from pi, and so loads with no node_modules.
 */

import type {
  CompactionResult,
  ExtensionAPI,
  ExtensionContext,
  SessionBeforeCompactEvent,
} from "@earendil-works/pi-coding-agent";
import { Briefer, type BriefMessage, isSame, NO_BRIEF } from "./brief.ts";
import { planCompaction, type Situation } from "./compaction.ts";
import { addGuest, runningHost } from "./guests.ts";
import { Link } from "./link.ts";
import { type Question, RECALL, recall } from "./recall.ts";
import { callTool, TOOLS } from "./tools.ts";
import { forTerminal } from "./wording.ts";

const NOTES_SECONDS = 5;

export default function sessionmem(pi: ExtensionAPI): void {
  pi.registerFlag(NO_BRIEF, {
    type: "boolean",
    description: "Start without sessionmemd's brief on the project's earlier sessions",
  });

  // Only a host knows who is speaking, so nothing is given or stored here.
  const host = runningHost();
  if (host) {
    pi.on("before_agent_start", (_, ctx) => addGuest(host, ctx.sessionManager.getSessionId()));
    return;
  }

  let current: Link | undefined;
  let briefer: Briefer | undefined;
  /** The pins and rules of a compaction in mid-turn, which pi stores only at the turn's end. */
  let unstored: BriefMessage | undefined;
  let hasOfferedTools = false;
  let isScripted = false;

  function linkFor(ctx: ExtensionContext): Link {
    current ??= new Link(ctx.sessionManager, teller(ctx, "warning"));
    return current;
  }

  function brieferFor(ctx: ExtensionContext): Briefer | undefined {
    if (pi.getFlag(NO_BRIEF) || process.env.SESSIONMEM_BRIEF === "0") return undefined;
    briefer ??= new Briefer(linkFor(ctx), ctx.sessionManager);
    return briefer;
  }

  function offerTools(): void {
    if (hasOfferedTools) return;
    hasOfferedTools = true;
    const taken = new Set(pi.getAllTools().map(({ name }) => name));
    const freeName = (name: string) => (taken.has(name) ? `sessionmemd_${name}` : name);
    for (const tool of TOOLS) {
      pi.registerTool({
        ...tool,
        name: freeName(tool.name),
        async execute(_call, given, signal, _onUpdate, ctx) {
          const call = { name: tool.name, arguments: given };
          const text = await callTool(linkFor(ctx), ctx.sessionManager.getCwd(), call, signal);
          return { content: [{ type: "text", text }], details: undefined };
        },
      });
    }
    pi.registerTool({
      ...RECALL,
      name: freeName(RECALL.name),
      async execute(_call, question: Question, signal, _onUpdate, ctx) {
        const link = linkFor(ctx);
        const text = await link.ask(() => recall(link, ctx.sessionManager, question), signal);
        return { content: [{ type: "text", text }], details: undefined };
      },
    });
  }

  // pi itself does not record that a script sent a prompt, which must then set no rule.
  // An app that embeds pi has the mode "print" too, but sends no `session_start`.
  pi.on("session_start", (_, { mode }) => {
    isScripted = mode === "print" || mode === "json";
  });
  pi.on("message_end", ({ message }) => {
    if (!isScripted || message.role !== "user") return undefined;
    const marked = { ...message, byScript: true };
    return { message: marked };
  });

  // `message_end` is of no use here: it comes before its entry exists.
  pi.on("turn_end", (_, ctx) => linkFor(ctx).endTurn());
  pi.on("agent_settled", (_, ctx) => linkFor(ctx).sync());
  pi.on("session_start", (_, ctx) => linkFor(ctx).sync());
  pi.on("session_tree", (_, ctx) => linkFor(ctx).sync());
  pi.on("session_compact", (_, ctx) => linkFor(ctx).sync());
  pi.on("session_info_changed", (_, ctx) => linkFor(ctx).sync());
  pi.on("session_shutdown", async () => {
    await current?.close();
    current = briefer = unstored = undefined;
  });

  pi.on("session_before_compact", async (event, ctx) => {
    const compaction = await compact(linkFor(ctx), event, ctx);
    // Any result at all would replace that of another extension.
    return compaction && { compaction };
  });

  // pi refuses to start if two extensions load with a tool of one name, so ours come later: after
  // every `session_start`, or, for a program that embeds pi and sends none, at the first prompt.
  pi.on("resources_discover", offerTools);
  pi.on("before_agent_start", offerTools);

  pi.on("session_start", (_, ctx) => {
    if (!ctx.hasUI) return;
    const tell = teller(ctx, "info");
    brieferFor(ctx)
      ?.announcement()
      .then((line) => line && tell(`sessionmemd: ${line}`))
      .catch(() => {}); // The first prompt asks again, and reports what is wrong.
  });
  pi.on("before_agent_start", async (_, ctx) => {
    const message = await brieferFor(ctx)?.next();
    return message && { message };
  });
  pi.on("session_tree", () => {
    briefer?.reset();
    unstored = undefined;
  });
  pi.on("session_compact", async (_, ctx) => {
    briefer?.reset();
    unstored = await brieferFor(ctx)?.next();
    if (unstored) pi.sendMessage(unstored, { triggerTurn: false });
  });
  pi.on("context", ({ messages }) => {
    const message = unstored;
    if (!message || messages.some((each) => isSame(each, message))) return undefined;
    // Right after the summary, so that the request is still the last thing that the model reads.
    const place = messages.findIndex((each) => each.role === "compactionSummary") + 1;
    const told = { ...message, role: "custom" as const, timestamp: Date.now() };
    return { messages: messages.toSpliced(place, 0, told) };
  });
  pi.on("agent_settled", () => {
    unstored = undefined;
  });

  pi.registerCommand("memory", {
    description: "Show the notes on this branch, or with words, search it",
    async handler(words, ctx) {
      const link = linkFor(ctx);
      try {
        teller(ctx, "info")(await link.ask(() => memory(link, ctx, words.trim())));
      } catch (error) {
        teller(ctx, "error")(`sessionmemd: ${(error as Error).message}`);
      }
    },
  });
}

async function compact(
  link: Link,
  event: SessionBeforeCompactEvent,
  ctx: ExtensionContext,
): Promise<CompactionResult | undefined> {
  // Only a model can follow instructions for the summary.
  if (event.customInstructions?.trim() || !link.isMirrored) return undefined;
  try {
    return await link.ask(() => planCompaction(link.copy, situationOf(event, ctx)), event.signal);
  } catch (error) {
    if (!event.signal.aborted) link.report(error);
    return undefined;
  }
}

function situationOf(event: SessionBeforeCompactEvent, ctx: ExtensionContext): Situation {
  const { settings, tokensBefore } = event.preparation;
  const { entries } = ctx.sessionManager.buildSessionProjection();
  return {
    reason: event.reason,
    leaf: ctx.sessionManager.getLeafId(),
    context: entries.flatMap(({ sourceEntry, messages }) =>
      messages.map((message) => ({ id: sourceEntry.id, message })),
    ),
    contextWindow: ctx.getContextUsage()?.contextWindow ?? Number.POSITIVE_INFINITY,
    settings,
    tokensBefore,
  };
}

async function memory(link: Link, ctx: ExtensionContext, query: string): Promise<string> {
  if (!link.isMirrored) return "There are no notes: pi has saved nothing of this session.";
  if (query) return recall(link, ctx.sessionManager, { query });
  await link.copy.extract();
  await link.copy.waitForExtraction(NOTES_SECONDS);
  const { notes, file } = await link.copy.readNotes(ctx.sessionManager.getLeafId());
  return notes ? `${notes.trimEnd()}\n\n${file}` : "There are no notes on this branch yet.";
}

/** A context throws once its session is replaced, so what is needed of it is taken now. */
function teller({ hasUI, ui }: ExtensionContext, level: "info" | "warning" | "error") {
  return (text: string): void => {
    if (hasUI) ui.notify(forTerminal(text), level);
    else console.error(forTerminal(text));
  };
}
