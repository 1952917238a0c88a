// pi's SessionManager under a stopwatch. Each line in is a command, each line out its samples.
import { createInterface } from "node:readline";

const { SessionManager } = await import(process.argv[2]);
const held = new Map();

function hold(file) {
  if (!held.has(file)) held.set(file, SessionManager.open(file));
  return held.get(file);
}

const works = {
  append: ({ file, message }) => hold(file).appendMessage(message),
  turn: ({ file, message }) => {
    hold(file).appendMessage(message);
    return hold(file).buildSessionContext().messages.length;
  },
  open: ({ file }) => SessionManager.open(file).buildSessionContext().messages.length,
  list: async ({ cwd, folder }) => (await SessionManager.list(cwd, folder)).length,
};

for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line);
  const samples = [];
  let result;
  for (let count = 0; count < command.times; count++) {
    const started = performance.now();
    result = await works[command.work](command);
    samples.push((performance.now() - started) / 1000);
  }
  console.log(JSON.stringify({ samples, result }));
}
