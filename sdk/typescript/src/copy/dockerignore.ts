// Docker's rules for what a context leaves out. Its tests read sdk/testdata/dockerignore.json, which is checked against Docker's own code.
import { posix, sep } from "node:path";
import { invalid } from "../errors.ts";

interface Rule {
  /** Whether it brings back what an earlier rule left out. */
  isException: boolean;
  /** Matches a path, and all that is under it. */
  expression: RegExp;
  /** The text before its first wildcard. */
  start: string;
  /** How many parts the paths that it names have. */
  depth: number;
}

const wildcards: Record<string, string> = { "**/": "(.*/)?", "**": "(.*/)?", "*": "[^/]*", "?": "[^/]" };
const token = /\*\*\/?|\[\^?(?:\\.|[^\\\]])+\]|\\.|./gsu;

const literal = (text: string): string => text.replace(/./gsu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

function translateToken(found: string, at: number, pattern: string): string {
  const rest = pattern.slice(at + found.length);
  // Only at the end, or at the start of plain text, does ** match a part of a name.
  if (found === "**" && (rest === "" || (at === 0 && !/[*?[\]\\]/.test(rest)))) return ".*";
  if (found === "[" || found === "\\") throw new SyntaxError("it is unfinished");
  if (found.startsWith("[")) return found.replace(/\\(.)/gsu, (_, character) => literal(character));
  return wildcards[found] ?? literal(found.replace(/^\\/, ""));
}

function compile(line: string): Rule {
  const isException = line.startsWith("!");
  const written = line.replace(/^!\s*/, "").replaceAll(sep, "/");
  if (written === "") throw new SyntaxError("it has no path");
  const pattern = posix.normalize(written).replace(/^\/|\/$/g, "");
  return {
    isException,
    expression: new RegExp(`^${pattern.replace(token, translateToken)}(/|$)`, "su"),
    start: pattern.replace(/[*?[\\].*/s, ""),
    depth: pattern.includes("**") ? Number.POSITIVE_INFINITY : pattern.split("/").length,
  };
}

/** The rules of a .dockerignore. Its methods take paths from the top of the context. */
export class Dockerignore {
  readonly #rules: Rule[] = [];
  readonly #spared = new Set<string>();

  /** `file` is what errors call it. */
  constructor(text: string, file: string) {
    for (const [index, line] of text
      .replace(/^\uFEFF/, "")
      .split("\n")
      .entries()) {
      if (line.startsWith("#") || line.trim() === "") continue;
      try {
        this.#rules.push(compile(line.trim()));
      } catch (error) {
        throw invalid(`line ${index + 1} of ${JSON.stringify(file)} is no pattern; look for a lone !, a [ that is not closed, or a \\ at its end`, error);
      }
    }
  }

  /** Adds a rule of the SDK's own, for a path and all that is under it. */
  add(action: "ignore" | "keep", path: string): void {
    this.#rules.push({ isException: action === "keep", expression: new RegExp(`^${literal(path)}(/|$)`, "u"), start: path, depth: path.split("/").length });
  }

  /** Is "keep" for a file, but stays quick however many there are. */
  spare(file: string): void {
    for (let path = file; path !== posix.dirname(path); path = posix.dirname(path)) this.#spared.add(path);
  }

  ignores(path: string): boolean {
    if (this.#spared.has(path)) return false;
    return this.#rules.reduce((ignored, rule) => (rule.expression.test(path) ? !rule.isException : ignored), false);
  }

  /** Whether an exception could bring back something in a directory that is ignored. If not, it need not be read. */
  mayKeepUnder(directory: string): boolean {
    const inside = `${directory}/`;
    const depth = directory.split("/").length;
    return this.#rules.some((rule) => rule.isException && rule.depth > depth && (inside.startsWith(rule.start) || rule.start.startsWith(inside)));
  }
}
