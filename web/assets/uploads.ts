import { acted, confirmed, on, toast } from "./dom";

/** Returns an address that names a directory, with a file's name added. */
function below(directory: string, file: File): URL {
  const address = new URL(directory, location.href);
  address.searchParams.set("path", `${address.searchParams.get("path")}/${file.name}`);
  return address;
}

/** Resolves to the server's answer, or to why the upload failed. */
export function upload(address: URL | string, file: File): Promise<{ ok: boolean; text: string }> {
  const progress = toast(`Uploading ${file.name}…`, "busy");
  // Unlike fetch, this reports progress.
  const xhr = new XMLHttpRequest();
  xhr.upload.onprogress = ({ loaded, total }) => {
    progress.textContent = `Uploading ${file.name}: ${Math.floor((100 * loaded) / total)}%`;
  };
  xhr.open("POST", address);
  xhr.send(file);
  return new Promise((resolve) => {
    xhr.onloadend = () => {
      progress.remove();
      resolve({ ok: xhr.status === 200, text: xhr.responseText || "the connection broke" });
    };
  });
}

on<HTMLInputElement>("change", "[data-upload]", async (input) => {
  const stay = (event: Event): void => event.preventDefault();
  addEventListener("beforeunload", stay);
  // The page shows only so many of the directory's names, and as they were.
  const listing: Promise<{ entries: { name: string }[] }> = fetch(input.dataset.listing ?? "").then((response) => response.json());
  const present = await listing.then(({ entries }) => entries.map(({ name }) => name)).catch((): string[] => []);
  for (const file of [...(input.files ?? [])]) {
    if (present.includes(file.name) && !(await confirmed("Replace", `This directory has a ${file.name} already.`))) continue;
    const { ok, text } = await upload(below(input.dataset.upload ?? "", file), file);
    if (ok) toast(`Uploaded ${file.name}.`);
    else toast(`${file.name} was not uploaded: ${text}`, "bad");
  }
  removeEventListener("beforeunload", stay);
  acted();
});
