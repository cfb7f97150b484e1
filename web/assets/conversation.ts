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

// A draft is the prompt with its options, so that a prompt never comes back without its limits.
type Field = HTMLInputElement | HTMLTextAreaElement;
const draftFields = "[data-draft] :is(textarea, input)";
const promptBox = "[data-draft] textarea";
const keyOf = (field: Field): string => `${field.form?.dataset.draft} ${field.name}`;
const isCheckbox = (field: Field): field is HTMLInputElement & { type: "checkbox" } => field.type === "checkbox";
let sending = "";

function keepDraft(field: Field): void {
  const value = isCheckbox(field) && !field.checked ? "" : field.value;
  if (value) sessionStorage.setItem(keyOf(field), value);
  else sessionStorage.removeItem(keyOf(field));
}

function restoreDraft(field: Field): void {
  const value = sessionStorage.getItem(keyOf(field));
  if (!value) return;
  if (isCheckbox(field)) field.checked = true;
  else field.value ||= value;
  // No option applies unseen.
  field.closest("details")?.toggleAttribute("open", true);
}

for (const field of all<Field>(draftFields)) restoreDraft(field);
on("input", draftFields, keepDraft);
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
  }
  for (const box of form.querySelectorAll<HTMLInputElement>("[name=new_conversation]")) box.checked = false;
  for (const field of all<Field>(draftFields)) keepDraft(field);
  conversation()?.follow(true);
});
