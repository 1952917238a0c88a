const hasPart = (message, type) => message.parts.some((part) => part.type === type);

export const SessionMemd = async ({ client, directory }) => {
  // For each session: the message with which its context starts, and what goes with each prompt.
  const contexts = new Map();
  const summarizing = new Set();
  const storing = new Set();

  async function openContext(session, first) {
    const { data } = await client.session.get({ path: { id: session } });
    const fields = { session, directory, subagent: Boolean(data?.parentID) };
    return { start: first.info.id, fields, told: new Map() };
  }

  async function addContext(messages) {
    const prompts = messages.filter((message) => message.info.role === "user");
    const [first, last] = [prompts[0], prompts.at(-1)];
    const session = first?.info.sessionID;
    if (!session || summarizing.has(session)) return;

    let context = contexts.get(session);
    const ids = new Set(prompts.map((prompt) => prompt.info.id));
    const wasUndone = ([id, text]) => text && !ids.has(id);
    if (context?.start !== first.info.id || [...context.told].some(wasUndone)) {
      context = keep(contexts, session, await openContext(session, first));
      const answer = await hook(hasPart(first, "compaction") ? "notes" : "brief", context.fields);
      context.told.set(last.info.id, "").set(first.info.id, answer.context);
      if (answer.notice && prompts.length === 1) {
        client.tui.showToast({ body: { message: answer.notice, variant: "info" } }).catch(() => {});
      }
    } else if (!context.told.has(last.info.id)) {
      context.told.set(last.info.id, (await hook("changes", context.fields)).context);
    }

    // Each text stays with its prompt, so the provider's cache of the earlier ones holds.
    for (const { info, parts } of prompts) {
      const text = context.told.get(info.id);
      const place = { id: `prt_${info.id}`, sessionID: session, messageID: info.id };
      if (text) parts.unshift({ ...place, type: "text", text, synthetic: true });
    }
  }

  return {
    // A server that the user has set up under this name, or turned off, stays as it is.
    config: async (config) => {
      config.mcp = { [SETUP.server]: { type: "local", command: SETUP.mcp }, ...config.mcp };
    },
    "experimental.chat.messages.transform": (_input, { messages }) =>
      addContext(messages).catch(() => {}),
    // Between these two, the messages are those to be summarized. Ours come again afterwards.
    "experimental.session.compacting": async ({ sessionID }) => {
      summarizing.add(sessionID);
    },
    "chat.params": async ({ sessionID }) => {
      summarizing.delete(sessionID);
    },
    event: async ({ event }) => {
      if (event.type !== "session.idle") return;
      const session = event.properties.sessionID;
      summarizing.delete(session);
      const stored = hook("store", { session, directory });
      storing.add(stored);
      await stored;
      storing.delete(stored);
    },
    // OpenCode does not wait for `event`.
    dispose: async () => {
      await Promise.all(storing);
    },
  };
};
