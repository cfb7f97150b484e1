// The Files tab: it follows its directory, and says why a download is refused.
import htmx from "htmx.org";
import { Idiomorph } from "idiomorph";
import { make, on, toast } from "./dom";

// A busy directory is read again this often at most, and one that cannot be watched this often anyway.
const busyInterval = 1000;
const unwatchedInterval = 5000;

let socket: WebSocket | undefined;
let isScheduled = false;

const findPanel = (): HTMLElement | null => document.querySelector(".files[hx-get]");

function schedule(delay: number): void {
  if (isScheduled) return;
  isScheduled = true;
  setTimeout(() => {
    isScheduled = false;
    void refresh();
  }, delay);
}

const isInUse = (): boolean => document.querySelector("dialog[open], .files :popover-open") !== null;

async function fetchPanel(panel: HTMLElement): Promise<string | undefined> {
  // Unlike a visit, this does not keep the sandbox from being idle.
  const response = await fetch(`${panel.getAttribute("hx-get")}&observe=1`, { redirect: "manual" });
  return response.ok ? response.text() : undefined;
}

async function refresh(): Promise<void> {
  const panel = findPanel();
  if (!panel || document.hidden) return;
  const latest = await fetchPanel(panel).catch(() => undefined);
  if (latest === undefined) return schedule(unwatchedInterval);
  // Rows must not shift under an open menu or question.
  if (isInUse()) return schedule(busyInterval);
  Idiomorph.morph(panel, latest, { morphStyle: "innerHTML" });
  htmx.process(panel);
  watch();
}

/** Watches the directory that the panel shows, unless it is watched already. */
function watch(): void {
  const address = findPanel()?.querySelector<HTMLElement>("[data-watch]")?.dataset.watch;
  if (socket || document.hidden) return;
  if (!address) {
    schedule(unwatchedInterval);
    return;
  }
  socket = new WebSocket(new URL(address, location.href.replace(/^http/, "ws")));
  // Files may have changed before the watch began.
  socket.onopen = () => schedule(busyInterval);
  socket.onmessage = ({ data }) => {
    if (!JSON.parse(data).error) schedule(busyInterval);
  };
  socket.onclose = () => {
    socket = undefined;
    schedule(unwatchedInterval);
  };
}

on("htmx:afterSwap", ".files", watch);
document.addEventListener("visibilitychange", () => (document.hidden ? socket?.close() : void refresh()));

/** Resolves to why the server will not send a file, or to nothing if it will. */
async function refusal(address: string): Promise<string | undefined> {
  const response = await fetch(address).catch(() => undefined);
  if (!response) return "the server did not answer";
  if (!response.ok) return response.text();
  await response.body?.cancel();
  return undefined;
}

// A browser says nothing of why a download failed, so the server is asked first.
on<HTMLAnchorElement>("click", ".files a[download]", async ({ href }, event) => {
  event.preventDefault();
  const reason = await refusal(href);
  if (reason) toast(`It cannot be downloaded: ${reason}`, "bad");
  else Object.assign(make("a"), { href, download: "" }).click();
});
