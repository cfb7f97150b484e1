import { once } from "node:events";
import net from "node:net";

/**
 * Stands between the SDK and the real server. For each request, `fault` may return
 * `{ cutAfter }`, to pass on only so many bytes of the answer, or `{ status, body }`, to answer in the server's place.
 */
export async function startProxy() {
  const target = new URL(process.env.EMBERBOX_URL);
  const sockets = new Set();
  const listener = net.createServer((client) => {
    const server = net.connect(Number(target.port), target.hostname);
    let left = Infinity;
    let answered = false;
    for (const socket of [client, server]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => (socket === client ? server.destroy() : client.end()));
    }
    client.on("data", (chunk) => {
      const request = /^([A-Z]+ \/[^ ?]*)\S* HTTP\/1\.1\r\n/.exec(chunk.toString("latin1"))?.[1];
      if (request) {
        proxy.requests.push(request);
        const { cutAfter = Infinity, status, body = "" } = proxy.fault(request) ?? {};
        left = cutAfter;
        answered = status !== undefined;
        if (answered) client.end(`HTTP/1.1 ${status} Sorry\r\nConnection: close\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
      }
      if (!answered) server.write(chunk);
    });
    server.on("data", (chunk) => {
      if (left > 0) client.write(chunk.subarray(0, left));
      left -= chunk.length;
      if (left < 0) server.destroy();
    });
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const proxy = {
    url: `http://127.0.0.1:${listener.address().port}`,
    requests: [],
    fault: (_) => undefined,
    count: (pattern) => proxy.requests.filter((request) => pattern.test(request)).length,
    /** Forgets the requests so far, and spoils the next few that match. */
    spoil(pattern, fault, times = 1) {
      proxy.requests = [];
      proxy.fault = (request) => (pattern.test(request) && times-- > 0 ? fault : undefined);
    },
    close() {
      listener.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return proxy;
}
