// What real pi makes of session files. Reads one JSON request a line, and answers each with a line.
// It runs in clients/typescript, where the packages are.
import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

// The packages' main modules take seconds to load, and these are all that is needed of them.
const load = (file) => import(pathToFileURL(resolve("node_modules", file)));
const pi = await load("@earendil-works/pi-coding-agent/dist/core/session-manager.js");
const harness = await load("pi-agent-core-reference/dist/harness/session/jsonl-storage.js");
const files = { readTextFile: async (file) => ({ ok: true, value: readFileSync(file, "utf8") }) };

const open = (file) => pi.SessionManager.open(file, dirname(file));

const questions = {
  contexts({ file, leaves }) {
    const session = open(file);
    const at = (leaf) => pi.buildSessionContext(session.getEntries(), leaf);
    return [session.buildSessionContext(), ...leaves.map(at)];
  },

  async storage({ file, leaves }) {
    const storage = await harness.JsonlSessionStorage.open(files, file);
    const leaf = await storage.getLeafId();
    return {
      leaf,
      paths: await Promise.all([leaf, ...leaves].map((id) => storage.getPathToRootOrCompaction(id))),
      labels: await Promise.all(leaves.map((id) => storage.getLabel(id))),
      name: (await storage.getSessionName()) ?? null,
      stats: await storage.getSessionStats(),
    };
  },

  compact({ file, firstKept }) {
    const session = open(file);
    return session.getEntry(session.appendCompaction("summary", firstKept, 1));
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  try {
    console.log(JSON.stringify({ answer: await questions[request.question](request) }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.stack }));
  }
}
