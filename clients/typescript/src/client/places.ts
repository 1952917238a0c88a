/** Where the socket is. The daemon looks in the same order. */

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";

export function defaultSocket(env: NodeJS.ProcessEnv = process.env): string {
  if (env.SESSIONMEMD_SOCKET) return absolutePath(env.SESSIONMEMD_SOCKET);
  // cron sets no XDG_RUNTIME_DIR, yet must find the daemon of the login session.
  const loginRuntime = `/run/user/${process.getuid?.()}`;
  const data = join(xdgFolder(env.XDG_DATA_HOME) ?? join(homedir(), ".local/share"), "sessionmemd");
  const folder = xdgFolder(env.XDG_RUNTIME_DIR) ?? (existsSync(loginRuntime) ? loginRuntime : data);
  return join(folder, "sessionmemd.sock");
}

export function absolutePath(path: string): string {
  return path.startsWith("~/") ? join(homedir(), path.slice(2)) : resolve(path);
}

/** The XDG specification has an empty or relative value ignored. */
function xdgFolder(value: string | undefined): string | undefined {
  return value && isAbsolute(value) ? value : undefined;
}
