import { acted, all, confirmed, on, toast } from "./dom";

/** Sends one file into the directory that an address names. It resolves to why that failed, or "". */
function upload(into: string, file: File): Promise<string> {
  const address = new URL(into, location.href);
  address.searchParams.set("path", `${address.searchParams.get("path")}/${file.name}`);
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
      resolve(xhr.status === 200 ? "" : xhr.responseText || "the connection broke");
    };
  });
}

on<HTMLInputElement>("change", "[data-upload]", async (input) => {
  const present = all("[data-entry]").map((entry) => entry.dataset.entry);
  for (const file of [...(input.files ?? [])]) {
    if (present.includes(file.name) && !(await confirmed("Replace", `This directory has a ${file.name} already.`))) continue;
    const failure = await upload(input.dataset.upload ?? "", file);
    if (failure) toast(`${file.name} was not uploaded: ${failure}`, "bad");
    else toast(`Uploaded ${file.name}.`);
  }
  acted();
});
