import "./styles/index.css";
import "./choices";
import "./comparison";
import "./context";
import "./controls";
import "./conversation";
import "./files";
import "./forms";
import "./live";
import "./log";
import "./transcript";
import "./uploads";

// xterm.js is most of the script, so only its page fetches it.
if (location.pathname.endsWith("/terminal")) void import("./terminal");
