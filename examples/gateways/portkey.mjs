// Loaded ahead of Portkey, in its own process. Portkey would listen on every interface, and has no option for that.
import { Server } from "node:http";

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, _host, onListening) {
  return listen.call(this, port, "127.0.0.1", onListening);
};
