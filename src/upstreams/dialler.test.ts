import { expect, onTestFinished, test } from "vitest";
import { serveOnLoopback } from "../demo/loopback.ts";
import { objectionTo } from "./addresses.ts";
import { Dialler, Forbidden } from "./dialler.ts";

test.for([
  "127.0.0.1",
  "10.1.2.3",
  "172.16.0.1",
  "192.168.1.1",
  "169.254.0.1",
  "100.64.0.1",
  "0.0.0.0",
  "::1",
  "::",
  "fd00::1",
  "fe80::1",
  "::ffff:10.0.0.1",
  "64:ff9b::a00:1",
])("%s needs allowNetworks", (address) => {
  expect(objectionTo(address, ["203.0.113.0/24", "2001:db8::/32"])).toContain("allowNetworks");
});

test.for([
  ["8.8.8.8", []],
  ["2606:4700::1111", []],
  ["10.1.2.3", ["::1", "10.0.0.0/8"]],
  ["::ffff:127.0.0.1", ["127.0.0.1"]],
])("%s is allowed by %j", ([address, networks]) => {
  expect(objectionTo(address, networks)).toBeUndefined();
});

test.for(["upstream.test", "127.0.0.1"])("%s is dialled only while its address is allowed", async (host) => {
  let requests = 0;
  const server = await serveOnLoopback((_request, response) => response.end(String(++requests)));
  const dialler = new Dialler(["127.0.0.0/8"], async () => [{ address: "127.0.0.1", family: 4 }]);
  onTestFinished(() => Promise.all([dialler.close(), server.close()]));
  const get = async () =>
    (
      await dialler.dispatcher.request({ origin: `http://${host}:${server.port}`, path: "/", method: "GET" })
    ).body.text();

  expect(await get()).toBe("1");
  dialler.allow([]);

  await expect(get()).rejects.toEqual(
    new Forbidden("127.0.0.1 is not a public address. To allow it, add 127.0.0.1/32 to allowNetworks"),
  );
  expect(requests).toBe(1);
});
