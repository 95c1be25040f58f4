import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterEach, expect, it, onTestFinished, vi } from "vitest";
import { LabFailure } from "../util/failures.ts";
import { LOOPBACK } from "./network.ts";
import { type NetworkOptions, openNetwork } from "./open-network.ts";
import { freePort } from "./toxiproxy-server.ts";

const open = (kind: NetworkOptions["kind"], url: string | null = null) =>
  openNetwork({ kind, url, seed: 1, spawned: expect.unreachable, failed: expect.unreachable });

async function expectFailure(opening: Promise<unknown>, message: string): Promise<void> {
  await expect(opening).rejects.toBeInstanceOf(LabFailure);
  await expect(opening).rejects.toHaveProperty("message", message);
}

afterEach(() => vi.unstubAllEnvs());

it("falls back to the embedded proxy only under auto", async () => {
  vi.stubEnv("PATH", import.meta.dirname);
  expect(await open("auto")).toMatchObject({ kind: "embedded", version: null });
  await expectFailure(open("toxiproxy"), "There is no toxiproxy-server on PATH: install it, or use --network embedded");
});

it("names the cause when a URL is unreachable, even under auto", async () => {
  const where = `${LOOPBACK}:${await freePort()}`;
  await expectFailure(
    open("auto", `http://${where}/`),
    `Cannot reach Toxiproxy at http://${where}: connect ECONNREFUSED ${where}`,
  );
  await expectFailure(
    open("auto", where),
    `Cannot reach Toxiproxy at ${where}: expected a URL such as http://127.0.0.1:8474`,
  );
});

it("does not take another web server for Toxiproxy", async () => {
  const server = createServer((_, response) => response.end("<html>\n</html>")).listen(0, LOOPBACK);
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const url = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  await expectFailure(
    open("toxiproxy", url),
    `Cannot reach Toxiproxy at ${url}: what answers there (HTTP 200) is not Toxiproxy`,
  );
});
