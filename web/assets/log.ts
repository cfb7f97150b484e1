import { Connected } from "./socket";

interface Entry {
  next_offset: number;
  text?: string;
  stream?: string;
  dropped?: number;
  finished?: boolean;
  process?: { exit_code?: number; reason?: string };
}

const firstBytes = 64 << 10;
const keptCharacters = 400_000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the codes that colour and move a terminal
const terminalCodes = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f]/g;

/** Follows a process's log, as text, from its offset across any break in the connection. */
class Log extends Connected {
  #offset = -firstBytes;
  #finished = false;
  #length = 0;
  #following: boolean | undefined;

  connectedCallback(): void {
    if (!this.#finished) this.connect();
  }

  protected query(): Record<string, string> {
    return { offset: String(this.#offset) };
  }

  protected opened(): void {}

  protected received(data: string | ArrayBuffer): void {
    const entry: Entry = JSON.parse(String(data));
    this.#offset = entry.next_offset;
    if (entry.dropped) this.#add(`\n[${entry.dropped} bytes were not kept]\n`, "note");
    if (entry.text) this.#add(entry.text.replace(/\r\n?/g, "\n").replace(terminalCodes, ""), entry.stream ?? "");
    if (entry.finished) {
      this.#finished = true;
      this.#add(`[${entry.process?.reason ?? `ended with exit code ${entry.process?.exit_code}`}]`, "note end");
    }
  }

  protected closed(): boolean {
    return !this.#finished;
  }

  #add(text: string, className: string): void {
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
