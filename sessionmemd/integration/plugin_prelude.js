import { execFile } from "node:child_process";

/** Run our Python with `input` as one line of JSON. Whatever goes wrong, the answer is `{}`. */
function ask(words, input, seconds) {
  return new Promise((resolve) => {
    const options = { timeout: seconds * 1000, killSignal: "SIGKILL" };
    const child = execFile(SETUP.python, words, options, (_error, printed) => {
      resolve(printed);
    });
    child.stdin?.on("error", () => {});
    child.stdin?.end(`${JSON.stringify(input)}\n`);
  })
    .then(JSON.parse)
    .catch(() => ({}));
}

/** The answer has `context` for the model and a `notice` for the person, if there is any. */
function hook(event, fields) {
  return ask([...SETUP.hook, event], fields, SETUP.hookSeconds);
}

/** Keep a value for each of the latest sessions. A server meets any number of them. */
function keep(sessions, key, value) {
  sessions.delete(key);
  sessions.set(key, value);
  if (sessions.size > 500) sessions.delete(sessions.keys().next().value);
  return value;
}
