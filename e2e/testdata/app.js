// A web app that tells what it was sent. Its arguments are host:port pairs to listen on.
const { createHash } = require("node:crypto");
const http = require("node:http");

function serve(request, response) {
  const url = new URL(request.url, "http://app");
  for (const header of url.searchParams.getAll("set")) response.appendHeader(...header.split(/: (.*)/, 2));
  if (url.pathname === "/events") {
    response.writeHead(200, { "content-type": "text/event-stream" }).write("data: first\n\n");
    return;
  }
  const hash = createHash("sha256");
  request.on("data", (chunk) => hash.update(chunk));
  request.on("end", () => {
    const { method, headers, socket } = request;
    response.end(JSON.stringify({ method, url: request.url, headers, peer: socket.remoteAddress, sum: hash.digest("hex") }));
  });
}

function upgrade(request, socket) {
  socket.on("error", () => {});
  socket.write(`HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nX-Origin: ${request.headers.origin}\r\n\r\n`);
  socket.pipe(socket);
}

for (const address of process.argv.slice(2)) {
  const [, host, port] = address.match(/(.*):(\d+)/);
  http.createServer(serve).on("upgrade", upgrade).listen(Number(port), host);
}
