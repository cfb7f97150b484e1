import { Printer } from "./printer";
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

/** Follows a process's log, as text, from its offset across any break in the connection. */
class Log extends Connected {
  #offset = -firstBytes;
  #finished = false;
  #printer = new Printer(this);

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
    if (entry.dropped) this.#printer.note(`${entry.dropped} bytes were not kept`);
    if (entry.text) this.#printer.print(entry.text, entry.stream ?? "");
    if (entry.finished) this.#printer.note(entry.process?.reason ?? `ended with exit code ${entry.process?.exit_code}`);
    if (entry.error) this.#printer.note(entry.error.message);
    this.#finished = entry.finished === true || entry.error?.code === "not_found";
  }

  protected closed(): boolean {
    return !this.#finished;
  }
}

/** Replays a build's log and follows it, from its offset across any break in the connection. */
class BuildLog extends HTMLElement {
  #offset = "0";
  #printer = new Printer(this);
  #source: EventSource | undefined;
  #retry: number | undefined;

  connectedCallback(): void {
    if (this.dataset.state === "ended") return;
    const source = new EventSource(`${this.dataset.events}?offset=${this.#offset}`);
    this.#source = source;
    source.onopen = () => (this.dataset.state = "open");
    source.onmessage = ({ data, lastEventId }) => {
      const entry: Entry = JSON.parse(data);
      this.#offset = lastEventId || this.#offset;
      if (entry.text) this.#printer.print(entry.text, entry.stream ?? "");
      if (!entry.finished) return;
      source.close();
      this.dataset.state = "ended";
    };
    // The browser's own retry gives up at a proxy's first error.
    source.onerror = () => {
      source.close();
      Object.assign(this.dataset, { state: "lost", notice: "Connecting again…" });
      this.#retry = setTimeout(() => this.connectedCallback(), 2000);
    };
  }

  disconnectedCallback(): void {
    clearTimeout(this.#retry);
    this.#source?.close();
  }
}

customElements.define("ember-log", Log);
customElements.define("ember-build-log", BuildLog);
