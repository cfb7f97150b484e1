// Node and Bun load this before the program. It leads to the relay what ignores HTTPS_PROXY.
// For a relayed name it trusts the relay's authority alone, so a connection that ends up elsewhere sends nothing.
const tls = require("node:tls");
/** @type {{domains: string[], port: number, proxy: string, ca: string}} */
const { domains, port, proxy, ca } = require(`${__dirname}/relay.json`);
const badge = require("node:fs").readFileSync(`${__dirname}/badge.pem`, "utf8");
const trust = { ca, cert: badge, key: badge, rejectUnauthorized: true };

/** @param {string | undefined} host */
function isRelayed(host) {
  const name = `.${host}`.toLowerCase().replace(/\.$/, "");
  return domains.some((domain) => name.endsWith(`.${domain}`));
}

// In Node, fetch, WebSocket, https, http2 and the packages on top of them all come through here.
const connect = tls.connect;
/** @param {unknown[]} args */
function connectOrRelay(...args) {
  /** @type {import("node:tls").ConnectionOptions} */
  const options = Object.assign(typeof args[1] === "string" ? { host: args[1] } : {}, ...args.filter((arg) => typeof arg === "object"));
  const servername = [options.servername, options.host].find(isRelayed);
  const relayed = { ...options, host: "127.0.0.1", port, servername, secureContext: undefined, ...trust };
  return Reflect.apply(connect, tls, servername ? [relayed, ...args.filter((arg) => typeof arg === "function")] : args);
}
Object.assign(tls, { connect: connectOrRelay });
require("node:module").syncBuiltinESMExports();

// Bun has its own of these two.
if (process.versions.bun) {
  const detour = { proxy, tls: trust };
  /** @param {string} url */
  const leadsToRelay = (url) => URL.canParse(url) && isRelayed(new URL(url).hostname);
  globalThis.fetch = new Proxy(fetch, {
    apply(target, self, args) {
      const [input, options] = args;
      return Reflect.apply(target, self, leadsToRelay(input?.url ?? input) ? [input, { ...options, ...detour }] : args);
    },
  });
  globalThis.WebSocket = new Proxy(WebSocket, {
    construct(target, args, subclass) {
      const [url, given] = args;
      const options = typeof given === "string" || Array.isArray(given) ? { protocols: [given].flat() } : given;
      return Reflect.construct(target, leadsToRelay(url) ? [url, { ...options, ...detour }] : args, subclass);
    },
  });
}
