import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { part } from "./dom";
import { Connected } from "./socket";

const font = { fontFamily: '"Geist Mono", ui-monospace, monospace', fontSize: 13, lineHeight: 1.25 };
const theme = {
  background: "#131211",
  foreground: "#e9e6e2",
  cursor: "#ff922b",
  selectionBackground: "#ff922b55",
  black: "#3a3633",
  red: "#ff8787",
  green: "#8ce99a",
  yellow: "#ffd43b",
  blue: "#74c0fc",
  magenta: "#e599f7",
  cyan: "#66d9e8",
  brightBlack: "#9a948d",
  brightRed: "#ffa8a8",
  brightGreen: "#b2f2bb",
  brightYellow: "#ffe066",
  brightBlue: "#a5d8ff",
  brightMagenta: "#eebefa",
  brightCyan: "#99e9f2",
};
const frameBytes = 32 << 10;

/** A shell that has a name on the server, so that a reload or a broken connection finds it as it was. */
class Shell extends Connected {
  #screen: Terminal | undefined;
  #resizes: ResizeObserver | undefined;
  #replaying = false;

  connectedCallback(): void {
    const [screen, fit] = [new Terminal({ ...font, theme, scrollback: 10_000, minimumContrastRatio: 4.5 }), new FitAddon()];
    this.#screen = screen;
    screen.loadAddon(fit);
    screen.open(this);
    fit.fit();
    this.#resizes = new ResizeObserver(() => fit.fit());
    this.#resizes.observe(this);
    screen.onData((keys) => this.#type(new TextEncoder().encode(keys)));
    screen.onBinary((keys) => this.#type(Uint8Array.from(keys, (key) => key.charCodeAt(0))));
    screen.onResize(() => this.#sendSize());
    // The shell takes Tab, so the keyboard needs another way out.
    screen.attachCustomKeyEventHandler((event) => {
      if (!event.ctrlKey || event.key !== ".") return true;
      part(".tabs [aria-current]").focus();
      return false;
    });
    screen.focus();
    this.connect();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.#resizes?.disconnect();
    this.#screen?.dispose();
  }

  protected query(): Record<string, string> {
    return { cols: String(this.#screen?.cols), rows: String(this.#screen?.rows), mark_replay: "true" };
  }

  protected opened(): void {
    // The server begins with the scrollback, whose questions to the terminal were answered long ago.
    this.#replaying = true;
    this.#screen?.reset();
    this.#sendSize();
  }

  protected received(data: string | ArrayBuffer): void {
    if (data instanceof ArrayBuffer) this.#screen?.write(new Uint8Array(data));
    else this.#screen?.write("", () => (this.#replaying = false));
  }

  protected closed({ code, reason }: CloseEvent): boolean {
    if (code === 1000) this.#screen?.write(`\r\n\x1b[90mThe shell has ended (${reason}). Press any key for a new one.\x1b[0m`);
    else if (reason) this.#screen?.write(`\r\n\x1b[90m${reason}\x1b[0m`);
    return code !== 1000;
  }

  #type(keys: Uint8Array<ArrayBuffer>): void {
    if (this.dataset.state === "ended") {
      this.dataset.state = "lost";
      this.connect();
    }
    // Answers begin with ESC, and of what people type only a few keys do.
    if (this.#replaying && keys[0] === 0x1b) return;
    for (let at = 0; at < keys.length; at += frameBytes) this.#send(keys.subarray(at, at + frameBytes));
  }

  #sendSize(): void {
    this.#send(JSON.stringify({ type: "resize", cols: this.#screen?.cols, rows: this.#screen?.rows }));
  }

  #send(frame: string | Uint8Array<ArrayBuffer>): void {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(frame);
  }
}

// Cells are measured once, so the font must be there first.
void document.fonts.load(`${font.fontSize}px ${font.fontFamily}`).finally(() => customElements.define("ember-terminal", Shell));
