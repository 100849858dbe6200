// An HTTP server whose pooled clients leave before it stops. It needs no package.
const http = require("node:http");

let leaving = false;
process.on("SIGUSR2", () => {
  console.log("notified: asking clients to leave");
  leaving = true;
});

const server = http.createServer((request, response) => {
  request.resume().on("end", () => {
    if (leaving) response.setHeader("Connection", "close");
    response.end("done\n");
  });
});
server.listen(8080);

// As PID 1, Node ignores SIGTERM unless it has a handler. close() drops idle connections,
// which is safe only now that the busy clients have left.
process.on("SIGTERM", () => server.close());
