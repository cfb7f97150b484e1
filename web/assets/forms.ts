// What happens around HTMX's requests: the question before one, and showing its answer.
import htmx from "htmx.org";
import { acted, all, confirmed, on, part, toast } from "./dom";

interface Exchange {
  elt: HTMLElement;
  xhr: XMLHttpRequest;
  requestConfig: { verb: string; elt: HTMLElement };
  successful?: boolean;
  shouldSwap: boolean;
  isError: boolean;
}

const isText = (xhr: XMLHttpRequest): boolean => !xhr.getResponseHeader("Content-Type")?.startsWith("text/html");

/** Marks the field whose label an error begins with, until the form is edited, and shows the error there. */
function pointAtField(form: HTMLFormElement, message: string): void {
  for (const label of form.querySelectorAll("label.field")) {
    const field = label.querySelector<HTMLInputElement>("input, textarea");
    if (!field?.checkVisibility() || !message.startsWith(`“${label.firstElementChild?.textContent}”`)) continue;
    field.setCustomValidity(message);
    field.reportValidity();
    for (const type of ["input", "reset"]) form.addEventListener(type, () => field.setCustomValidity(""), { once: true });
  }
}

on<HTMLElement, CustomEvent<{ question?: string; issueRequest(confirmed: boolean): void }>>("htmx:confirm", "[hx-confirm]", async (element, event) => {
  if (!event.detail.question) return;
  event.preventDefault();
  if (await confirmed(element.dataset.verb ?? "Go on", event.detail.question)) event.detail.issueRequest(true);
});

// A line of text is shown as text, and never swapped in.
on<HTMLElement, CustomEvent<Exchange>>("htmx:beforeSwap", "*", (_, { detail }) => {
  if (isText(detail.xhr)) detail.shouldSwap = false;
});

on<HTMLElement, CustomEvent<Exchange>>("htmx:beforeRequest", "*", (element, { detail: { xhr, requestConfig } }) => {
  const form = element.closest("form");
  const slot = form?.querySelector(".form-error");
  if (slot) slot.textContent = "";
  // A menu has closed by now, so nothing else would show that its action is under way.
  const waiting = element.closest(".menu") ? toast(`${element.textContent.trim()}…`, "busy") : undefined;
  // The element may have left the page by the end, and HTMX's own events with it.
  xhr.addEventListener("loadend", () => {
    waiting?.remove();
    if (xhr.getResponseHeader("HX-Redirect")) return;
    if (xhr.status !== 200) {
      const message = xhr.responseText || "The server did not answer. What you asked for may or may not have been done.";
      if (form) pointAtField(form, message);
      if (slot?.checkVisibility()) slot.textContent = message;
      else toast(message, "bad");
      if (element.matches("#tab > [hx-get]"))
        element.replaceChildren(Object.assign(document.createElement("p"), { className: "notice plain", textContent: message }));
    } else if (isText(xhr) && xhr.responseText) {
      toast(xhr.responseText);
    }
    if (xhr.status === 200 && form?.matches("[data-draft]")) {
      form.dispatchEvent(new Event("sent"));
    } else if (xhr.status === 200 && form && !form.matches(".scope")) {
      form.closest("dialog")?.close();
      form.reset();
    }
    if (requestConfig.verb === "post") acted();
  });
});

on("htmx:afterSwap", "#overlay", (overlay) => {
  // The form's dialog goes first, so that the keyboard returns to what opened that.
  document.querySelector<HTMLDialogElement>("main dialog[open]")?.close();
  overlay.querySelector("dialog")?.showModal();
});

// Neither a key that was shown once nor one that was half typed stays in the page.
on<HTMLDialogElement>("close", "dialog", (dialog) => {
  dialog.querySelector("form")?.reset();
  dialog.querySelector(".form-error")?.replaceChildren();
  if (dialog.parentElement === part("#overlay")) dialog.remove();
});

// A form that has been typed in is left alone when the page is brought up to date.
on("input", "form", (form) => form.toggleAttribute("data-dirty", true));
on("reset", "form", (form) => form.toggleAttribute("data-dirty", false));

htmx.process(document.body);
if (document.referrer.startsWith(`${location.origin}/`)) {
  for (const form of all<HTMLFormElement>("form[data-start]")) form.requestSubmit();
}
