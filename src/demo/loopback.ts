import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";

export interface Loopback {
  url: string;
  port: number;
  close(): Promise<void>;
}

export async function serveOnLoopback(listener: RequestListener, port = 0): Promise<Loopback> {
  const server = createServer({ keepAliveTimeout: 60_000 }, listener).listen(port, "127.0.0.1");
  await once(server, "listening");
  const address = server.address() as AddressInfo;
  return {
    url: `http://127.0.0.1:${address.port}`,
    port: address.port,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
