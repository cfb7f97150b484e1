import "./styles/index.css";
import "./controls";
import "./forms";
import "./live";
import "./log";
import "./uploads";

// xterm.js is most of the script, so only its page fetches it.
if (location.pathname.endsWith("/terminal")) void import("./terminal");
