import { Connected } from "./socket";

interface Entry {
  next_offset: number;
  text?: string;
  stream?: string;
  dropped?: number;
  finished?: boolean;
  error?: { code: string; message: string };
  process?: { exit_code?: number; reason?: string };
}

const firstBytes = 64 << 10;
const keptCharacters = 400_000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the codes that colour and move a terminal
const terminalCodes = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f]/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: the start of one of those, or of CRLF, whose rest is yet to come
const unfinished = /(?:\x1b(?:\[[0-?]{0,32})?|\r)$/;

/** Follows a process's log, as text, from its offset across any break in the connection. */
class Log extends Connected {
  #offset = -firstBytes;
  #finished = false;
  #length = 0;
  #held = "";
  #following: boolean | undefined;

  connectedCallback(): void {
    // The page stays on this process, whichever starts next.
    history.replaceState(null, "", this.dataset.address);
    if (!this.#finished) this.connect();
  }

  protected query(): Record<string, string> {
    return { offset: String(this.#offset) };
  }

  protected opened(): void {}

  protected received(data: string | ArrayBuffer): void {
    const entry: Entry = JSON.parse(String(data));
    this.#offset = entry.next_offset;
    if (entry.dropped) this.#note(`${entry.dropped} bytes were not kept`);
    if (entry.text) this.#print(entry.text, entry.stream ?? "");
    if (entry.finished) this.#note(entry.process?.reason ?? `ended with exit code ${entry.process?.exit_code}`);
    if (entry.error) this.#note(entry.error.message);
    this.#finished = entry.finished === true || entry.error?.code === "not_found";
  }

  #note(text: string): void {
    this.#add(`${this.lastChild?.textContent?.endsWith("\n") === false ? "\n" : ""}[${text}]\n`, "note");
  }

  /** Prints as a terminal would, but for colour: a progress bar's next state takes the place of its last. */
  #print(text: string, stream: string): void {
    const whole = this.#held + text;
    this.#held = unfinished.exec(whole)?.[0] ?? "";
    const [first, ...redrawn] = whole
      .slice(0, whole.length - this.#held.length)
      .replace(/\r+\n/g, "\n")
      .split("\r");
    this.#add(first?.replace(terminalCodes, "") ?? "", stream);
    for (const line of redrawn) {
      for (let last = this.lastChild; last && !last.textContent?.endsWith("\n"); last = this.lastChild) {
        const before = last.textContent ?? "";
        last.textContent = before.slice(0, before.lastIndexOf("\n") + 1);
        this.#length -= before.length - last.textContent.length;
        if (!last.textContent) last.remove();
      }
      this.#add(line.replace(terminalCodes, ""), stream);
    }
  }

  protected closed(): boolean {
    return !this.#finished;
  }

  #add(text: string, className: string): void {
    if (!text) return;
    // Measuring lays the page out, so a flood is measured once for each frame.
    if (this.#following === undefined) {
      this.#following = this.scrollHeight - this.scrollTop - this.clientHeight < 24;
      requestAnimationFrame(() => {
        if (this.#following) this.scrollTop = this.scrollHeight;
        this.#following = undefined;
      });
    }
    this.append(Object.assign(document.createElement("span"), { className, textContent: text }));
    this.#length += text.length;
    for (let oldest = this.firstChild; oldest?.nextSibling && this.#length > keptCharacters; oldest = this.firstChild) {
      this.#length -= oldest.textContent?.length ?? 0;
      oldest.remove();
    }
  }
}

customElements.define("ember-log", Log);
