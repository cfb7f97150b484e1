import type { Conversation } from "./conversation";
import { make, toast } from "./dom";
import { draw, isShown, type RunEvent } from "./events";
import { Connected } from "./socket";

interface Page {
  events: RunEvent[];
  next_offset: number;
  has_more: boolean;
  finished: boolean;
}

interface Item {
  event: RunEvent;
  node: HTMLElement;
  /** A result's text, once it has moved under its call. */
  moved?: Element;
}

const stepBytes = 256 << 10;
const stepItems = 150;
const keptItems = 2 * stepItems;

const itemOf = (event: RunEvent): Item => ({ event, node: draw(event) });

/** A window of at most keptItems on a run's events. It begins at their end, and follows that until the reader goes back. */
class Transcript extends Connected {
  #items: Item[] = [];
  /** The window holds the events from #first up to #next. */
  #first = 0;
  #next = 0;
  #finished = false;
  #paging = false;
  #loading: AbortController | undefined;
  #list = make("div", "events");
  #above = this.#bar(["Earlier events", () => this.#earlier()]);
  #below = this.#bar(["Later events", () => this.#later()], ["Skip to the end", () => this.#latest(true)]);

  connectedCallback(): void {
    this.replaceChildren(this.#above, this.#list, this.#below);
    void this.#latest(false);
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.#loading?.abort();
  }

  get #conversation(): Conversation | null {
    return this.closest("ember-conversation");
  }

  #bar(...buttons: [string, () => unknown][]): HTMLElement {
    const bar = Object.assign(make("div", "actions"), { hidden: true });
    bar.append(...buttons.map(([label, onclick]) => Object.assign(make("button", "button small", label), { onclick })));
    return bar;
  }

  /** Gives up any earlier reading. */
  #begin(): AbortSignal {
    this.#loading?.abort();
    this.#loading = new AbortController();
    return this.#loading.signal;
  }

  async #page(offset: number, signal: AbortSignal): Promise<Page> {
    const response = await fetch(`${this.dataset.socket}?raw=false&offset=${offset}`, { signal });
    if (!response.ok) throw new Error(await response.text(), { cause: response.status });
    return response.json();
  }

  /** Returns the events that begin between two offsets, either of which may be inside one. */
  async #read(from: number, until: number, signal: AbortSignal): Promise<RunEvent[]> {
    let page = await this.#page(from, signal);
    // Beginning inside an event leaves a gap that is none.
    let events = page.events.slice(from > 0 && page.events[0]?.type === "gap" ? 1 : 0);
    while (page.has_more && page.next_offset < until) {
      page = await this.#page(page.next_offset, signal);
      events = events.concat(page.events);
    }
    return events.filter(({ type, offset }) => offset < until && type !== "end");
  }

  /** Returns at most stepItems of the events before an offset, with where they begin and end. One event may be megabytes. */
  async #before(until: number, signal: AbortSignal): Promise<{ items: Item[]; first: number; next: number }> {
    for (let bytes = stepBytes; ; bytes *= 4) {
      const from = Math.max(until - bytes, 0);
      const events = await this.#read(from, until, signal);
      const shown = events.filter(isShown);
      if (shown.length === 0 && from > 0) continue;
      const first = (shown.length > stepItems ? shown.at(-stepItems) : events[0])?.offset ?? 0;
      return { items: shown.slice(-stepItems).map(itemOf), first, next: events.at(-1)?.next_offset ?? 0 };
    }
  }

  async #latest(asked: boolean): Promise<void> {
    const signal = this.#begin();
    this.hangUp();
    try {
      // One byte back is inside the last event, so this only finds the end.
      const end = await this.#page(-1, signal);
      const { items, first, next } = await this.#before(end.next_offset, signal);
      [this.#items, this.#next, this.#finished] = [[], next, end.finished];
      this.#list.replaceChildren();
      for (const item of items) this.#append(item);
      this.#startAt(first);
    } catch (error) {
      if (signal.aborted) return;
      // An inherited run outlives its events, which are in the sandbox that it ran in.
      if (error instanceof Error && error.cause === 404) {
        this.#list.replaceChildren(make("p", "said", this.dataset.answer), make("p", "muted", "The run's steps are no longer kept."));
        this.dataset.state = "ended";
        return;
      }
      this.dataset.state = "lost";
      this.dataset.notice = "Trying again…";
      setTimeout(() => signal.aborted || this.#latest(asked), 3000);
      return;
    }
    this.dataset.state = "ended";
    this.#resume();
    if (asked && this.#finished) this.#list.lastElementChild?.scrollIntoView({ block: "nearest" });
    else if (asked) this.#conversation?.follow(true);
  }

  async #earlier(): Promise<void> {
    const [signal, until] = [this.#begin(), this.#first];
    this.#conversation?.follow(false);
    const found = await this.#before(until, signal).catch(
      (error: Error) => void (signal.aborted || toast(`The events were not read: ${error.message}`, "bad")),
    );
    if (!found || until !== this.#first) return;
    this.#steadily(this.#list.firstElementChild, () => {
      this.#items.unshift(...found.items);
      this.#list.prepend(...found.items.map(({ node }) => node));
      const dropped = this.#items.splice(keptItems);
      for (const { node, moved } of dropped) (moved ?? node).remove();
      for (const item of this.#items) this.#tuck(item);
      if (dropped[0]) this.#suspend(dropped[0].event.offset);
      this.#startAt(found.first);
    });
  }

  #later(): void {
    this.#conversation?.follow(false);
    this.#steadily(this.#list.lastElementChild, () => this.#trim(stepItems));
    this.#resume();
    // Making room may have left the reader at the bottom, which is no wish to race to the end.
    this.#paging = true;
  }

  /** Keeps an element where the reader has it, across a change above it. */
  #steadily(anchor: Element | null, change: () => void): void {
    const before = anchor?.getBoundingClientRect().top ?? 0;
    change();
    if (anchor?.isConnected) this.#conversation?.scrollBy(0, anchor.getBoundingClientRect().top - before);
  }

  #startAt(offset: number): void {
    this.#first = offset;
    this.#above.hidden = offset === 0;
  }

  #suspend(offset: number): void {
    this.hangUp();
    [this.#next, this.#finished, this.#below.hidden] = [offset, false, false];
    this.dataset.state = "held";
  }

  #resume(): void {
    [this.#below.hidden, this.#paging] = [true, false];
    if (!this.#finished) this.connect();
  }

  #trim(keep: number): void {
    for (const { node } of this.#items.splice(0, this.#items.length - keep)) node.remove();
    this.#startAt(this.#items[0]?.event.offset ?? this.#next);
  }

  #append(item: Item): void {
    this.#items.push(item);
    this.#list.append(item.node);
    this.#tuck(item);
  }

  /** Moves a result under its call, if that is in the window. */
  #tuck(item: Item): void {
    const { event, node } = item;
    if (event.type !== "tool_result") return;
    const call = this.#items.findLast(({ event: other }) => other.type === "tool_call" && other.call_id === event.call_id && other.offset < event.offset);
    const text = item.moved ?? node.lastElementChild;
    if (!call || !text || text.parentElement === call.node) return;
    call.node.append(text);
    call.node.className = node.className;
    item.moved = text;
    node.remove();
  }

  protected query(): Record<string, string> {
    return { offset: String(this.#next), raw: "false" };
  }

  protected opened(): void {}

  protected received(data: string | ArrayBuffer): void {
    const event: RunEvent = JSON.parse(String(data));
    this.#finished = event.type === "end" || event.error?.code === "not_found";
    if (isShown(event) && this.#items.length >= keptItems) {
      // What somebody is reading is not taken from under them.
      if (this.#paging || !this.#conversation?.following) {
        this.#suspend(event.offset);
        return;
      }
      this.#trim(keptItems - 1);
    }
    this.#next = event.next_offset;
    if (isShown(event)) this.#append(itemOf(event));
  }

  protected closed(): boolean {
    return !this.#finished;
  }
}

customElements.define("ember-transcript", Transcript);
