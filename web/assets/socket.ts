/** An element that stays connected to its data-socket for as long as it is in the page. */
export abstract class Connected extends HTMLElement {
  protected socket: WebSocket | undefined;
  #retry: number | undefined;
  #failures = 0;

  /** The query of the next connection. */
  protected abstract query(): Record<string, string>;
  protected abstract opened(): void;
  protected abstract received(data: string | ArrayBuffer): void;
  /** Returns whether to connect again. */
  protected abstract closed(event: CloseEvent): boolean;

  protected connect(): void {
    const address = new URL(this.dataset.socket ?? "", location.href.replace(/^http/, "ws"));
    for (const [name, value] of Object.entries(this.query())) address.searchParams.set(name, value);
    const socket = new WebSocket(address);
    this.socket = socket;
    socket.binaryType = "arraybuffer";
    let openedAt = Number.POSITIVE_INFINITY;
    socket.onopen = () => {
      openedAt = Date.now();
      this.dataset.state = "open";
      this.opened();
    };
    socket.onmessage = (event: MessageEvent<string | ArrayBuffer>) => this.received(event.data);
    socket.onclose = (event) => {
      if (Date.now() - openedAt > 5000) this.#failures = 0;
      this.dataset.state = this.closed(event) ? "lost" : "ended";
      if (this.dataset.state !== "lost") return;
      this.dataset.notice = this.#failures < 3 ? "Connecting again…" : "Still trying. The server may be down, or the sandbox at its limit of processes.";
      this.#retry = setTimeout(() => this.connect(), Math.min(500 * 2 ** this.#failures++, 8000));
    };
  }

  disconnectedCallback(): void {
    this.hangUp();
  }

  protected hangUp(): void {
    clearTimeout(this.#retry);
    if (this.socket) Object.assign(this.socket, { onopen: null, onclose: null, onmessage: null }).close();
  }

  /** Being moved within the page, as an update may do, is no reason to connect again. */
  connectedMoveCallback(): void {}
}
