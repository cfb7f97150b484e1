import { make } from "./dom";

const keptCharacters = 400_000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the codes that colour and move a terminal
export const terminalCodes = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f]/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: the start of one of those, or of CRLF, whose rest is yet to come
const unfinished = /(?:\x1b(?:\[[0-?]{0,32})?|\r)$/;

/** Writes a program's output into an element, as text, and keeps only the end of it. */
export class Printer {
  #screen: HTMLElement;
  #length = 0;
  #held = "";
  #following: boolean | undefined;

  constructor(screen: HTMLElement) {
    this.#screen = screen;
  }

  note(text: string): void {
    this.#add(`${this.#screen.lastChild?.textContent?.endsWith("\n") === false ? "\n" : ""}[${text}]\n`, "note");
  }

  /** Prints as a terminal would, but for colour: a progress bar's next state takes the place of its last. */
  print(text: string, stream: string): void {
    const whole = this.#held + text;
    this.#held = unfinished.exec(whole)?.[0] ?? "";
    const [first, ...redrawn] = whole
      .slice(0, whole.length - this.#held.length)
      .replace(/\r+\n/g, "\n")
      .split("\r");
    this.#add(first?.replace(terminalCodes, "") ?? "", stream);
    for (const line of redrawn) {
      for (let last = this.#screen.lastChild; last && !last.textContent?.endsWith("\n"); last = this.#screen.lastChild) {
        const before = last.textContent ?? "";
        last.textContent = before.slice(0, before.lastIndexOf("\n") + 1);
        this.#length -= before.length - last.textContent.length;
        if (!last.textContent) last.remove();
      }
      this.#add(line.replace(terminalCodes, ""), stream);
    }
  }

  #add(text: string, className: string): void {
    if (!text) return;
    // Measuring lays the page out, so a flood is measured once for each frame.
    if (this.#following === undefined) {
      this.#following = this.#screen.scrollHeight - this.#screen.scrollTop - this.#screen.clientHeight < 24;
      requestAnimationFrame(() => {
        if (this.#following) this.#screen.scrollTop = this.#screen.scrollHeight;
        this.#following = undefined;
      });
    }
    this.#screen.append(make("span", className, text));
    this.#length += text.length;
    for (let oldest = this.#screen.firstChild; oldest?.nextSibling && this.#length > keptCharacters; oldest = this.#screen.firstChild) {
      this.#length -= oldest.textContent?.length ?? 0;
      oldest.remove();
    }
  }
}
