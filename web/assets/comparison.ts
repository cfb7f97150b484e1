// A comparison of files belongs to the form as it was sent, so it goes when the form is sent again.
import { on } from "./dom";

on("htmx:beforeRequest", "form.scope", () => document.querySelector("#comparison")?.replaceChildren());
