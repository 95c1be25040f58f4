import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Address } from "../ipc/child.ts";
import { packagePath } from "../util/package.ts";

export interface EchoServer {
  pid: number;
  tcp: Address;
  webSocket: Address;
  stop(): Promise<unknown>;
}

/** Starts echo-server.ts. */
export async function startEcho(): Promise<EchoServer> {
  const child = spawn(process.execPath, ["--import", "tsx", packagePath("bench", "echo-server.ts")], {
    stdio: ["pipe", "pipe", "inherit"],
    // As in the built coordinator.
    env: { ...process.env, MSGPACKR_NATIVE_ACCELERATION_DISABLED: "true" },
  });
  const closed = once(child, "close");
  const addresses: Pick<EchoServer, "tcp" | "webSocket"> = JSON.parse(String(await once(child.stdout, "data")));
  const stop = (): Promise<unknown> => {
    child.kill();
    return closed;
  };
  return { ...addresses, pid: child.pid as number, stop };
}
