import { deepEqual, equal, match, ok, rejects } from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { inspect, promisify } from "node:util";
import { decodeReply, encodeRequest, FrameReader } from "../src/client/frames.ts";
import { Client, Conflict, LeaseLost, Locked, NotFound, TooLarge } from "../src/client/index.ts";
import { client, ids, Relay, socket, unusedPath, user } from "./daemon.ts";

test("every operation that is for programs has a method", async (t) => {
  const relay = await Relay.start(t);
  const relayed = new Client({ socket: relay.path });
  const chat = relayed.session(randomUUID());

  await chat.create({ cwd: "/app", metadata: { owner: "me" } });
  const first = await chat.appendMessage("user", "Rename the parser to reader");
  for (let turn = 0; turn < 6; turn++) await chat.appendMessage("assistant", `Step ${turn}.`);
  deepEqual((await chat.context())[1]?.content, [{ type: "text", text: "Step 0." }]);
  equal((await chat.readMessages({ around: first, limit: 1 })).messages[0]?.role, "user");
  equal((await chat.getEntry(first)).entry.parentId, null);
  equal((await chat.listEntries({ after: 1, limit: 2 })).next, 3);
  equal((await chat.notifySample(5)).decision, "skipped");
  equal((await chat.extract()).decision, "started");
  equal((await chat.waitForExtraction()).outcome, "done");
  match(await chat.notes(), /Rename the parser/);
  ok((await chat.compact({ keep_tokens: 0 })).id);
  deepEqual(ids(await chat.search("parser")), [first]);
  ok((await chat.readNotes(undefined, { max_bytes: 40 })).notes.length <= 40);
  await chat.forget(first);
  deepEqual(ids(await chat.search("parser")), []);
  await chat.lock(() => chat.setLeaf(first));
  deepEqual([await chat.check(), await chat.repair()], [[], []]);

  const fork = await chat.fork(`${chat.name}/fork`);
  const { file, header } = await fork.describe();
  deepEqual(header?.metadata, { owner: "me" });
  deepEqual(ids(await fork.path()), [first]);
  equal((await relayed.importFile(file, `${chat.name}/import`)).entry_count, 1);
  await fork.delete({ purge: true });
  equal((await relayed.listSessions({ prefix: chat.name })).sessions.length, 2);
  const spent = relayed.session(randomUUID());
  await spent.create({ project: spent.name });
  await spent.appendMessage("assistant", "Done.", {
    usage: { input: 5, output: 2, totalTokens: 7 },
  });
  const [row] = await relayed.usage({ by: "session", project: spent.name });
  deepEqual([row?.key, row?.total_tokens], [spent.name, 7]);
  deepEqual((await relayed.prune(3600, { dry_run: true })).sessions, []);

  const project = randomUUID();
  const pin = await relayed.remember(project, "Deploy on Tuesdays.");
  match((await relayed.brief(project, { max_tokens: 300 })).brief, /Deploy on Tuesdays/);
  deepEqual(ids((await relayed.memories(project)).memories), [pin]);
  equal((await relayed.changes(project, undefined)).brief, "");
  await rejects(relayed.learn(project), /model/);
  await relayed.forget(project, pin);
  deepEqual((await relayed.blame("never-written.py")).changes, []);
  await relayed.mergeProjects(project, { into: spent.name });
  const merged = (await relayed.projects()).projects.find((each) => each.project === spent.name);
  deepEqual(merged?.merged, [project]);
  deepEqual((await relayed.deleteProject(spent.name, { dry_run: true })).sessions, [spent.name]);
  equal((await relayed.redact("said by nobody", { dry_run: true })).entries, 0);
  equal((await relayed.brief(project)).brief, "");

  const { ops } = await relayed.status();
  const forTheCommand = ["secrets", "exclusions"];
  deepEqual(new Set([...relay.requests.map(({ op }) => op), ...forTheCommand]), new Set(ops));
});

test("a search says whether it was complete, and is still an array", async (t) => {
  const chat = client.session(randomUUID());
  await chat.appendMessage("user", "The zeppelin is moored");
  const hits = await chat.search("zeppelin");
  equal(hits.complete, true);
  deepEqual(hits, [hits[0]]);

  const path = unusedPath();
  const reply = encodeRequest({ ok: true, hits: [...hits], complete: false });
  const stillIndexing = createServer((peer) => peer.once("data", () => peer.end(reply)));
  await once(stillIndexing.listen(path), "listening");
  t.after(() => stillIndexing.close());
  const partial = await new Client({ socket: path }).search("zeppelin");
  deepEqual([partial.length, partial.complete], [1, false]);
  match(inspect(partial), /complete: false/);
});

test("a project's sessions are listed, and their messages read across pages", async (t) => {
  const relay = await Relay.start(t);
  const [project, long] = [randomUUID(), "word ".repeat(20_000)];
  const chat = new Client({ socket: relay.path }).session(randomUUID());
  await chat.create({ project });
  const stored = await chat.appendMany(
    Array.from({ length: 30 }, (_, n) => user(`e${n}`, n ? `e${n - 1}` : null, n ? long : "Hello")),
  );

  const read: string[] = [];
  for await (const { id } of chat.messages()) read.push(id);
  deepEqual(read, stored);
  ok(relay.sent("read-messages").length > 1);
  const { sessions } = await client.listSessions({ project });
  deepEqual(
    sessions.map((row) => [row.session, row.project, row.title]),
    [[chat.name, project, "Hello"]],
  );
});

test("a frame may arrive byte by byte", () => {
  const reader = new FrameReader();
  const frame = encodeRequest({ ok: true, text: "é🙂" });
  const bodies = [...frame].flatMap((byte) => reader.feed(Buffer.of(byte)) ?? []);
  deepEqual(bodies.map(decodeReply), [{ text: "é🙂" }]);
});

test("any text comes back as it went", async () => {
  const chat = client.session(`agent:main/é ${randomUUID()}`);
  const text = "\ud83d \u2028 \0 🙂\n".repeat(20_000);
  await chat.appendMessage("user", text);
  ok((await chat.context())[0]?.content === text);
});

test("a refusal has its class, code and details", async () => {
  const chat = client.session(randomUUID());
  await rejects(chat.path(), NotFound);
  const leaf = await chat.appendMessage("user", "one");
  const refusal = { name: "Conflict", code: "conflict", details: { leaf } };
  await rejects(chat.appendMessage("user", "two", { expect_leaf: null }), refusal);
  await rejects(chat.appendMessage("user", "x".repeat(64 * 1024 * 1024)), TooLarge);

  const newer = JSON.stringify({ ok: false, error: { code: "novel", message: "so" } });
  await rejects(async () => decodeReply(Buffer.from(newer)), { code: "novel", message: "so" });
});

test("reads fetch only what changed, also when they overlap or change branch", async (t) => {
  const relay = await Relay.start(t);
  const chat = new Client({ socket: relay.path }).session(randomUUID());
  await chat.appendMany([user("a", null), user("b", "a")]);
  (await chat.path()).length = 0;
  await chat.context();
  await chat.append(user("c", "b"));

  relay.replies.length = 0;
  const [one, two, context] = await Promise.all([chat.path(), chat.path(), chat.readContext()]);
  for (const read of [ids(one), ids(two), context.ids]) deepEqual(read, ["a", "b", "c"]);
  deepEqual(new Set(relay.replies.map(({ delta }) => delta)), new Set([true]));

  await chat.append(user("d", "a"));
  deepEqual(ids(await chat.path()), ["a", "d"]);
  deepEqual(await chat.path(null), []);
});

test("a write whose reply was lost is retried and done once", async (t) => {
  const relay = await Relay.start(t);
  const chat = new Client({ socket: relay.path }).session(randomUUID());
  const writes = {
    create: () => chat.create(),
    append: () => chat.appendMessage("user", "once", { expect_leaf: null }),
    "set-leaf": () => chat.setLeaf(null),
    fork: () => chat.fork(randomUUID()),
  };
  for (const [op, write] of Object.entries(writes)) {
    relay.loseReplyTo = op;
    await write();
    equal(relay.sent(op).length, 2);
  }
  equal((await chat.describe()).entry_count, 2);
});

test("a call waits for a daemon that is coming back", async (t) => {
  const relay = await Relay.start(t);
  const chat = new Client({ socket: relay.path }).session(randomUUID());
  await chat.append(user("a", null));
  relay.stop();
  setTimeout(() => relay.listen(), 50);
  await chat.append(user("b", "a"));
  deepEqual(ids(await chat.path()), ["a", "b"]);
});

test("no daemon is an error that says what to do", async () => {
  const absent = new Client({ socket: unusedPath() });
  await rejects(absent.status(), { code: "unavailable", message: /sessionmemd serve/ });
});

test("a silent daemon times out, and closing the client ends a call", async (t) => {
  const path = unusedPath();
  const silent = createServer((peer) => peer.resume()).listen(path);
  t.after(() => silent.close());
  await once(silent, "listening");
  await rejects(new Client({ socket: path, timeout: 0.05 }).status(), /did not answer in time/);

  const patient = new Client({ socket: path });
  const call = patient.status();
  patient.close();
  await rejects(call, /was closed/);
});

test("a wait holds up no other call, also under a lease", async () => {
  const chat = client.session(randomUUID());
  await chat.create();
  await chat.lock(async () => {
    const waiting = chat.listEntries({ wait: 600 });
    await Promise.all([chat.append(user("a", null)), chat.append(user("b", "a"))]);
    equal((await waiting).entries[0]?.id, "a");
  });
});

test("a lease keeps others out until its work ends, however that ends", async () => {
  const chat = client.session(randomUUID());
  const other = new Client({ socket }).session(chat.name);
  const work = async () => {
    await chat.lock(() => chat.append(user("a", null)));
    await rejects(other.append(user("b", "a")), Locked);
    throw new Error("the turn failed");
  };
  await rejects(chat.lock(work), /the turn failed/);
  equal(await other.append(user("b", "a")), "b");
});

test("nothing is retried under a lease that broke or ran out", async (t) => {
  const relay = await Relay.start(t);
  const chat = new Client({ socket: relay.path }).session(randomUUID());
  await chat.lock(async () => {
    relay.loseReplyTo = "append";
    await rejects(chat.append(user("a", null)), LeaseLost);
    await rejects(chat.append(user("b", "a")), LeaseLost);
  });
  const outstay = async () => {
    await client.session(chat.name).lock(async () => {});
    await rejects(chat.append(user("c", "a")), Conflict);
    await rejects(chat.append(user("d", "a")), LeaseLost);
  };
  await chat.lock(outstay, { ttl: 0.01 });
  deepEqual(ids(await chat.path()), ["a"]);
});

test("a program gets its answers and exits without closing the client", async () => {
  const program = `
    import { Client } from "sessionmem";
    const client = new Client({ socket: process.argv[1] });
    await client.status();
    console.log((await client.status()).ops.includes("append"));`;
  const command = ["--input-type=module", "--eval", program, socket];
  const options = { cwd: import.meta.dirname, timeout: 60_000 };
  equal((await promisify(execFile)(process.execPath, command, options)).stdout, "true\n");
});
