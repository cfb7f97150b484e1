// The Agent tab: staying at the end of the conversation, and the prompt box.
import { all, on } from "./dom";

/** Keeps to the bottom as its content grows, for as long as the reader is there. */
export class Conversation extends HTMLElement {
  following = true;
  #top = 0;
  #resizes = new ResizeObserver(() => this.follow(this.following || this.#atBottom()));

  constructor() {
    super();
    this.addEventListener("scroll", () => {
      if (this.#atBottom()) this.following = true;
      else if (this.scrollTop < this.#top) this.follow(false);
      this.#top = this.scrollTop;
    });
  }

  connectedCallback(): void {
    for (const element of [this, ...this.children]) this.#resizes.observe(element);
  }

  disconnectedCallback(): void {
    this.#resizes.disconnect();
  }

  follow(following: boolean): void {
    this.following = following;
    if (following) this.scrollTop = this.scrollHeight;
    this.#top = this.scrollTop;
  }

  #atBottom(): boolean {
    return this.scrollHeight - this.scrollTop - this.clientHeight < 8;
  }
}

customElements.define("ember-conversation", Conversation);

const conversation = (): Conversation | null => document.querySelector("ember-conversation");

// What has just been unfolded must not be scrolled away.
on("click", "ember-conversation summary", () => conversation()?.follow(false));

function keepDraft(box: HTMLTextAreaElement): void {
  const key = box.form?.dataset.draft ?? "";
  if (box.value) sessionStorage.setItem(key, box.value);
  else sessionStorage.removeItem(key);
}

const promptBox = "[data-draft] textarea";
let sending = "";

for (const box of all<HTMLTextAreaElement>(promptBox)) box.value ||= sessionStorage.getItem(box.form?.dataset.draft ?? "") ?? "";
on("input", promptBox, keepDraft);
on<HTMLElement, KeyboardEvent>("keydown", "[data-draft]", (form, event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.isComposing) return;
  event.preventDefault();
  form.querySelector<HTMLElement>(".primary")?.click();
});
on("htmx:beforeRequest", "[data-draft]", (form) => {
  sending = form.querySelector("textarea")?.value ?? "";
});
// The options hold for the next prompt too, and what was typed while this one was on its way stays.
on("sent", "[data-draft]", (form) => {
  for (const box of all<HTMLTextAreaElement>(promptBox)) {
    if (box.value.startsWith(sending)) box.value = box.value.slice(sending.length);
    keepDraft(box);
  }
  for (const box of form.querySelectorAll<HTMLInputElement>("[name=new_conversation]")) box.checked = false;
  conversation()?.follow(true);
});
