import { expect, test } from "vitest";
import { describeEngine } from "./image.ts";

const LINUX = { platform: "linux", name: "laptop" };
const MAC = { platform: "darwin", name: "laptop" };
const podman = (hostname: string) => ({ host: { hostname }, version: { Version: "5.0.0" } });

test.each([
  [{ Name: "laptop" }, LINUX, "docker", null],
  [podman("laptop"), LINUX, "podman", null],
  [{ Name: "docker-desktop", OperatingSystem: "Docker Desktop" }, LINUX, "docker", "host.docker.internal"],
  [{ Name: "colima" }, MAC, "docker", "host.docker.internal"],
  [podman("localhost"), MAC, "podman", "host.containers.internal"],
])("the engine %j on %j", (info, machine, kind, loopbackAlias) => {
  expect(describeEngine("docker", info, machine)).toMatchObject({ kind, loopbackAlias });
});

test("an engine whose containers cannot reach loopback is refused", () => {
  expect(() => describeEngine("docker", { Name: "server" }, LINUX)).toThrow('runs on "server"');
  expect(() => describeEngine("docker", { Name: "laptop", SecurityOptions: ["name=rootless"] }, LINUX)).toThrow(
    "rootless Docker",
  );
});
