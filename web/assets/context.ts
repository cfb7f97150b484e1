// Uploads a build's context as soon as it is chosen. The form then sends only its digest.
import { on, part } from "./dom";
import { upload } from "./uploads";

const maxBytes = 2 * 2 ** 30;
const tooLarge = { ok: false, text: "it is over 2 GiB; leave out what the build does not need" };

on<HTMLInputElement>("change", "[data-context]", async (input) => {
  const [file] = input.files ?? [];
  input.setCustomValidity("");
  if (!file) return;
  // Until the digest has come, the form would build from the files that it had before.
  input.setCustomValidity("Wait until the archive has been uploaded.");
  part("#context-remove").hidden = false;
  part("#context-note").textContent = `Uploading ${file.name}…`;
  const { ok, text } = file.size > maxBytes ? tooLarge : await upload(input.dataset.context ?? "", file);
  // Another archive may have been chosen meanwhile, or none.
  if (input.files?.[0] !== file) return;
  input.setCustomValidity(ok ? "" : "Choose another archive, or remove this one.");
  if (ok) part<HTMLInputElement>("[name=context]").value = text;
  part("#context-note").textContent = ok ? `${file.name} is uploaded.` : `${file.name} was not uploaded: ${text}`;
});

on("click", "#context-remove", (button) => {
  const input = part<HTMLInputElement>("[data-context]");
  input.value = "";
  input.setCustomValidity("");
  input.focus();
  button.hidden = true;
  part<HTMLInputElement>("[name=context]").value = "";
  part("#context-note").textContent = "The build has no files.";
});
