/**
 * The tools that other agents get through MCP. pi has no MCP client, so each call runs the daemon's
 * own `sessionmemd mcp` for one request. `make generate` writes tools.json from that server's list.
 */

import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import type { Link } from "./link.ts";

export interface Tool {
  name: string;
  label: string;
  description: string;
  parameters: object;
}

interface Reply {
  result?: { content: { text: string }[]; isError: boolean };
  error?: { message: string };
}

const ANSWER_MILLISECONDS = 20_000;

export const TOOLS: Tool[] = JSON.parse(
  readFileSync(new URL("tools.json", import.meta.url), "utf8"),
);

export async function callTool(
  link: Link,
  cwd: string,
  params: { name: string; arguments: unknown },
  signal?: AbortSignal,
): Promise<string> {
  const { python } = await link.ask(() => link.client.status(), signal);
  if (!python) throw new Error("The daemon is too old for this tool. Run `sessionmemd restart`.");
  const running = promisify(execFile)(
    python,
    ["-P", "-m", "sessionmemd", "mcp", `--project=${cwd}`],
    {
      cwd,
      env: { ...process.env, SESSIONMEMD_SOCKET: link.client.socket },
      timeout: ANSWER_MILLISECONDS,
      signal,
    },
  );
  running.child.stdin?.on("error", () => {}); // If it has ended, `running` says why.
  running.child.stdin?.end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }));
  const { result, error }: Reply = JSON.parse((await running).stdout);
  const text = result?.content.map((part) => part.text).join("\n") ?? error?.message ?? "";
  if (!result || result.isError) throw new Error(text);
  return text;
}
