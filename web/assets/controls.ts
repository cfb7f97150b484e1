// Small controls that HTML has no element for.
import { all, on, toast } from "./dom";

on("click", "[data-copy]", async (button) => {
  try {
    await navigator.clipboard.writeText(button.dataset.copy ?? "");
    toast("Copied.");
  } catch {
    toast("The browser would not copy it. Select the text and copy that.", "bad");
  }
});

on("click", "[data-theme-switch]", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  // Switching back to the system's own goes back to following it.
  if (root.dataset.theme === system) localStorage.removeItem("theme");
  else localStorage.setItem("theme", root.dataset.theme);
});

on("click", ".menu :is(a, button)", (item) => item.closest<HTMLElement>(".menu")?.hidePopover());

function countPicked(): void {
  const boxes = all<HTMLInputElement>("input[form=picked]");
  const picked = boxes.filter((box) => box.checked).length;
  for (const form of all("#picked")) {
    const most = Number(form.dataset.most ?? picked);
    form.querySelector("output")?.replaceChildren(`${picked} selected${picked > most ? `, and ${most} is the most` : ""}`);
    form.querySelector(".primary")?.toggleAttribute("disabled", picked > most);
    form.querySelector("[data-verb]")?.setAttribute("data-verb", `Delete ${picked}`);
  }
  for (const box of all<HTMLInputElement>("[data-pick-all]")) {
    box.checked = picked > 0 && picked === boxes.length;
    box.indeterminate = picked > 0 && !box.checked;
  }
}

on<HTMLInputElement>("change", "[data-pick-all]", ({ checked }) => {
  for (const box of all<HTMLInputElement>("input[form=picked]")) box.checked = checked;
  countPicked();
});
on("change", "input[form=picked]", countPicked);
on("refreshed", "#main", countPicked);
// Going back brings the ticks back, with no event.
addEventListener("pageshow", () => setTimeout(countPicked));

on<HTMLElement, KeyboardEvent>("keydown", "*", (focused, event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || focused.closest("input:not([type=checkbox]), textarea, select, dialog")) return;
  const [target] = all(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.click();
});

for (const tab of all(":is(.tabs, .sections) [aria-current]")) tab.parentElement?.scrollTo({ left: tab.offsetLeft - 96 });
