// Forms whose parts depend on what is chosen, and lists of rows that grow.
import { all, on } from "./dom";

/** An element with data-if="a=1 b=2" is shown while its form's fields have those values. */
function showChosen(): void {
  for (const element of all("form [data-if]")) {
    const values = new FormData(element.closest("form") ?? undefined);
    element.hidden = !element.dataset.if?.split(" ").every((pair) => pair === `${pair.split("=")[0]}=${values.get(pair.split("=")[0] ?? "")}`);
  }
}

on("input", "form:has([data-if])", showChosen);
// Going back brings the choices back, with no event.
addEventListener("pageshow", () => setTimeout(showChosen));
showChosen();

on("click", "[data-row]", (button) => {
  const row = button.closest("li");
  if (!row) return;
  const blank = row.cloneNode(true) as HTMLElement;
  for (const text of blank.querySelectorAll("textarea")) text.value = "";
  for (const select of blank.querySelectorAll("select")) select.selectedIndex = 0;
  for (const user of blank.querySelectorAll("input")) {
    user.value = "";
    user.hidden = true;
  }
  const adds = button.dataset.row === "add";
  if (adds || row.matches(":only-child")) row.after(blank);
  (row.nextElementSibling ?? row.previousElementSibling)?.querySelector("textarea")?.focus();
  if (!adds) row.remove();
});
