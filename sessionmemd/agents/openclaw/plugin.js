// OpenClaw may register a plugin several times in one process.
const sessions = (globalThis[Symbol.for("sessionmemd")] ??= new Map());
const NOBODY = { channel: "", sender: "", isOwner: false };

/** What is known of the turn under way, and what each speaker has been told. */
function sessionOf({ agentId, sessionKey }) {
  const name = `${agentId} ${sessionKey}`;
  const fresh = { gatewayPrompts: new Map(), unstored: [], contexts: new Map() };
  return keep(sessions, name, sessions.get(name) ?? fresh);
}

function notePrompt({ message }, context) {
  if (message.role !== "user") return;
  const [session, facts] = [sessionOf(context), message.__openclaw];
  // A subagent's report or another session's message comes with the owner's rights.
  if ((message.provenance?.kind ?? "external_user") !== "external_user") {
    keep(session.gatewayPrompts, message.idempotencyKey, NOBODY);
    return;
  }
  const speaker = {
    channel: facts?.transport?.channel ?? "",
    sender: facts?.senderId ?? "",
    isOwner: facts?.senderIsOwner === true,
  };
  const running = session.turn?.speaker ?? speaker;
  session.isMixed ||= running.channel !== speaker.channel || running.sender !== speaker.sender;
  session.lastSpeaker = speaker;
  session.unstored.push(speaker);
  if (!speaker.channel) keep(session.gatewayPrompts, message.idempotencyKey, speaker);
}

/**
 * A run names the sender on a channel. Only its stored prompt names a person at the gateway,
 * whose run may bear the channel of whoever spoke before.
 */
function findSpeaker(session, context) {
  const stored = session.gatewayPrompts.get(`${context.runId}:user`);
  if (stored) return stored;
  const isOwner = session.isOwner === true && context.trigger === "user";
  const channel = context.channel ?? "";
  if (channel === "") return { channel, sender: "", isOwner };
  if (channel === "webchat") return NOBODY;
  // A message from the assistant's own account is stored with no sender.
  const last = session.lastSpeaker;
  if (isOwner && last?.isOwner && last.channel === channel && !last.sender) return last;
  return { channel, sender: context.senderId ?? "", isOwner };
}

function describeTurn(context, speaker) {
  const { agentId: assistant, sessionId: session, sessionKey: key = "" } = context;
  return { assistant, session, key, workspace: context.workspaceDir, speaker };
}

async function addContext({ messages }, context) {
  const session = sessionOf(context);
  const turn = describeTurn(context, findSpeaker(session, context));
  session.turn = turn;
  session.isOwner = session.isMixed = false;

  const summary = messages.find((message) => message.role === "compactionSummary");
  const start = `${context.sessionId} ${summary?.timestamp}`;
  if (session.start !== start || messages.length === 0) session.contexts.clear();
  session.start = start;

  const reader = JSON.stringify(turn.speaker);
  const told = session.contexts.get(reader);
  const answer = await hook(told ? "changes" : summary ? "notes" : "brief", turn);
  const texts = keep(session.contexts, reader, [...(told ?? []), answer.context].filter(Boolean));
  // This lasts for one turn, so the next speaker in the session does not get it.
  return texts.length > 0 ? { appendSystemContext: texts.join("\n") } : undefined;
}

/** Several people may have written during one run, and a run may have no prompt of its own. */
async function storeTurn(_event, context) {
  const session = sessionOf(context);
  const speakers = [session.turn?.speaker, session.lastSpeaker, ...session.unstored.splice(0)];
  session.turn = undefined;
  const distinct = new Map(speakers.filter(Boolean).map((each) => [JSON.stringify(each), each]));
  for (const speaker of distinct.values()) await hook("store", describeTurn(context, speaker));
}

async function callTool(session, name, parameters) {
  const params = { name, arguments: parameters };
  const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params };
  const words = [...SETUP.server, JSON.stringify(session.turn)];
  const isOnePersons = session.turn && !session.isMixed;
  const { result } = isOnePersons ? await ask(words, request, SETUP.toolSeconds) : {};
  if (!result) throw new Error("No history is available in this turn.");
  if (result.isError) throw new Error(result.content[0].text);
  return { content: result.content, details: {} };
}

/** OpenClaw makes the tools before each run, and tells only them whether the owner speaks. */
function makeTools(context) {
  const session = sessionOf(context);
  session.isOwner = context.senderIsOwner;
  return Object.entries(SETUP.tools).map(([name, tool]) => ({
    name,
    label: tool.title,
    description: tool.description,
    parameters: tool.inputSchema,
    execute: (_id, parameters) => callTool(session, tool.name, parameters),
  }));
}

export default {
  id: "sessionmemd",
  name: "sessionmemd",
  register(api) {
    api.registerTool(makeTools, { names: Object.keys(SETUP.tools) });
    api.on("before_message_write", notePrompt);
    api.on("before_prompt_build", addContext);
    api.on("agent_end", storeTurn);
  },
};
