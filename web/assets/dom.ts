/** Handles an event on every element that matches a selector, now or later. */
export function on<T extends Element = HTMLElement, E extends Event = Event>(type: string, selector: string, handle: (element: T, event: E) => void): void {
  // Capturing also gets the events that do not bubble.
  document.addEventListener(
    type,
    (event) => {
      const element = event.target instanceof Element ? event.target.closest<T>(selector) : null;
      if (element) handle(element, event as E);
    },
    true,
  );
}

/** Returns an element that the layout always has. */
export function part<T extends Element = HTMLElement>(selector: string): T {
  const element = document.querySelector<T>(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return element;
}

export function all<T extends Element = HTMLElement>(selector: string): T[] {
  return [...document.querySelectorAll<T>(selector)];
}

export function make(tag: string, className = "", textContent = ""): HTMLElement {
  return Object.assign(document.createElement(tag), { className, textContent });
}

/** Shows a line for a while. With "busy" it stays until the caller removes it. */
export function toast(text: string, tone: "good" | "bad" | "busy" = "good"): HTMLElement {
  const line = Object.assign(document.createElement("p"), { className: `toast ${tone}`, textContent: text, onclick: () => line.remove() });
  part("#toasts").append(line);
  if (tone !== "busy") setTimeout(() => line.remove(), tone === "bad" ? 12_000 : 4000);
  return line;
}

/** Asks before something that cannot be undone. */
export function confirmed(verb: string, consequence: string): Promise<boolean> {
  const dialog = part<HTMLDialogElement>("#confirm");
  part("#confirm-title").textContent = `${verb}?`;
  part("#confirm-text").textContent = consequence;
  part("#confirm [value=yes]").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/** Tells the page that something has been changed. */
export function acted(): void {
  document.body.dispatchEvent(new Event("acted"));
}
