// How one of an agent's events looks. All that it holds is the guest's, and only ever becomes text.
import { make } from "./dom";
import { terminalCodes } from "./printer";

export interface RunEvent {
  type: string;
  offset: number;
  next_offset: number;
  text?: string;
  tool?: string;
  call_id?: string;
  input?: unknown;
  is_error?: boolean;
  error?: { code: string; message: string };
}

const shownCharacters = 20_000;
const deepest = 12;

function plain(text = ""): string {
  const rest = text.length - shownCharacters;
  return text.slice(0, shownCharacters).replace(terminalCodes, "") + (rest > 0 ? `\n[${rest.toLocaleString("en")} more characters]` : "");
}

/** Writes a tool's arguments as "name: value" lines. A text keeps its own lines and quotes, which JSON would escape. */
function outline(value: unknown, depth = 0): string {
  if (value === null || typeof value !== "object") return String(value);
  if (depth === deepest) return "…";
  const lines = Object.entries(value).map(([name, member]) => {
    const text = outline(member, depth + 1);
    if (Array.isArray(value)) return `- ${text.replaceAll("\n", "\n  ")}`;
    const below = text.includes("\n") || (member !== null && typeof member === "object");
    return below ? `${name}:\n  ${text.replaceAll("\n", "\n  ")}` : `${name}: ${text}`;
  });
  return lines.join("\n");
}

function fold(className: string, title: string, line: string, ...content: HTMLElement[]): HTMLElement {
  const [details, summary] = [make("details", className), make("summary")];
  summary.append(make("strong", "", plain(title.slice(0, 80))), make("span", "clip", plain(line.slice(0, 300))));
  details.append(summary, ...content);
  return details;
}

const looks = new Map<string, (text: string, event: RunEvent) => HTMLElement>([
  ["text", (text) => make("p", "said", plain(text))],
  ["thinking", (text) => fold("thinking", "Thinking", text, make("p", "said", plain(text)))],
  ["tool_call", (text, { tool, input }) => fold("tool", tool || "Tool", text, make("pre", "input", plain(input ? outline(input) : text)))],
  ["tool_result", (text, { is_error }) => fold(is_error ? "tool failed" : "tool done", "Result", text, make("pre", "result", plain(text) || "No output."))],
  ["error", (text) => make("p", "notice bad", plain(text))],
  ["stderr", (text) => make("pre", "stderr", plain(text))],
  ["gap", (text) => make("p", "muted", `[${plain(text)}]`)],
]);

/** An event that has an error is the stream's, and not the run's. */
export const isShown = (event: RunEvent): boolean => looks.has(event.type) && !event.error;

export const draw = (event: RunEvent): HTMLElement => looks.get(event.type)?.(event.text ?? "", event) ?? make("p");
