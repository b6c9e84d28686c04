// Loaded ahead of Portkey, in its own process, to supply the two things that it has no option for.
import { subscribe } from "node:diagnostics_channel";
import { Server } from "node:http";

const { LAUNCHER_HOST: host, LAUNCHER_CONFIG: config } = process.env;

// Portkey would listen on every interface.
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, _host, onListening) {
  return listen.call(this, port, host, onListening);
};

// Portkey's clients send its config with each request. The suite's client knows nothing of that.
subscribe("http.server.request.start", ({ request }) => {
  request.headers["x-portkey-config"] = config;
  request.rawHeaders.push("x-portkey-config", config);
});
