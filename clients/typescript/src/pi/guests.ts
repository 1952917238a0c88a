/**
 * The sessions that a host, such as a chat gateway, runs for anyone who writes to it. The list is
 * that of sessionmemd/sources/guest_list.py, and `make generate` writes hosts.json.
 */

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

const ID_BYTES = 100;

const HOSTS: { name: string; variable: string }[] = JSON.parse(
  readFileSync(new URL("hosts.json", import.meta.url), "utf8"),
);

export function runningHost(): string | undefined {
  return HOSTS.find(({ variable }) => process.env[variable])?.name;
}

export function addGuest(host: string, sessionId: string): void {
  const file = fileOf(host, sessionId);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(file, "", { mode: 0o600 });
}

export function isGuest(sessionId: string): boolean {
  return HOSTS.some(({ name }) => existsSync(fileOf(name, sessionId)));
}

function fileOf(host: string, sessionId: string): string {
  const name = Buffer.from(sessionId).subarray(-ID_BYTES).toString("hex");
  return join(homedir(), ".local/state/sessionmemd/guests-1", host, name);
}
