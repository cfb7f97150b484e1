import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { invalid } from "./errors.ts";

export interface ClientOptions {
  /** The default is `EMBERBOX_URL`, else the CLI's server. */
  url?: string;
  /** The default is `EMBERBOX_API_KEY`, else the CLI's key. */
  apiKey?: string;
  /** How often a safe call is tried again. The default is 4. */
  maxRetries?: number;
  /** How long what follows output, or waits for a build, bears with a server that is away. The default is five minutes. */
  reconnectMs?: number;
}

export type Config = Required<ClientOptions>;

const defaultUrl = "http://127.0.0.1:8080";

function configDirectory(): string {
  if (process.platform === "win32") return process.env.APPDATA ?? homedir();
  if (process.platform === "darwin") return join(homedir(), "Library/Application Support");
  return process.env.XDG_CONFIG_HOME || join(homedir(), ".config");
}

function readSaved(): { url?: string; api_key?: string } {
  const path = join(configDirectory(), "emberbox", "config.json");
  try {
    return { ...JSON.parse(readFileSync(path, "utf8")) };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return {};
    // The parser's own message would quote the file, and so the key.
    throw invalid(`cannot read ${path}: ${code ?? "it is not JSON"}; delete it and restart the server, or set EMBERBOX_URL and EMBERBOX_API_KEY`);
  }
}

function cleanUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw invalid(`the server's URL must start with http:// or https:// and name no user, as ${defaultUrl} does; check url or EMBERBOX_URL`);
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

export function findConfig({ url, apiKey, maxRetries = 4, reconnectMs = 300_000 }: ClientOptions): Config {
  url = url?.trim() || process.env.EMBERBOX_URL?.trim();
  apiKey = apiKey?.trim() || process.env.EMBERBOX_API_KEY?.trim();
  const saved = url && apiKey ? {} : readSaved();
  url = cleanUrl(url || saved.url || defaultUrl);
  // The saved key goes to no server but its own.
  if (!apiKey && saved.url && [url, url.replace("//localhost:", "//127.0.0.1:")].includes(cleanUrl(saved.url))) apiKey = saved.api_key?.trim();
  if (!apiKey) throw invalid(`no API key for ${url}; start the server with make run, which saves one for you, or set EMBERBOX_API_KEY`);
  if (!/^[!-~]+$/.test(apiKey)) throw invalid("the API key holds a space or a character that no key has; copy it again");
  if (!(maxRetries >= 0 && reconnectMs >= 0)) throw invalid("maxRetries and reconnectMs must be numbers, 0 or more");
  return { url, apiKey, maxRetries, reconnectMs };
}
