import { lookup, lookupService } from "node:dns/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { askVersion } from "../../../netsim/toxiproxy-server.ts";
import { LabFailure } from "../../../util/failures.ts";
import type { Role } from "../agent.ts";
import type { Site } from "../live-cluster.ts";
import type { Stack } from "./compose-stack.ts";
import { type AgentWatcher, RemoteAgent } from "./remote-agent.ts";
import { readCredentials } from "./token.ts";

/** Compose starts the runner once the other containers run, which is before they listen. */
const WAIT_MS = 30_000;
const RETRY_EVERY_MS = 100;

export interface DialOptions extends AgentWatcher {
  signal?: AbortSignal;
  waitMs?: number;
}

/** Docker answers a reverse lookup with `<container>.<network>`, and the container is what the user knows. */
async function nameOf(role: Role, address: string, service: URL): Promise<string> {
  const { hostname } = await lookupService(address, 0).catch(() => service);
  const host = /^[\d.]+$/.test(hostname) ? "" : `${hostname.split(".")[0]} `;
  return `${role} agent ${host}at ${address}:${service.port}`;
}

/** Dials every agent of the stack, once it and Toxiproxy are up. */
export async function openRemoteSite(stack: Stack, options: DialOptions): Promise<Site & { close(): Promise<void> }> {
  const { signal, waitMs = WAIT_MS } = options;
  const giveUpMs = performance.now() + waitMs;
  const retry = async <Result>(what: string, attempt: () => Promise<Result>): Promise<Result> => {
    for (;;) {
      signal?.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        if (error instanceof LabFailure) throw error;
        if (performance.now() > giveUpMs)
          throw new LabFailure(`${what} did not come up within ${waitMs / 1000} s: ${(error as Error).message}`);
      }
      await sleep(RETRY_EVERY_MS);
    }
  };

  const addressesOf = async ({ hostname }: URL): Promise<string[]> => {
    const found = await retry(`The service ${hostname}`, () => lookup(hostname, { all: true, family: 4 }));
    // Docker shuffles its answers, and a member should land in the same container in every run.
    return found.map(({ address }) => address).sort();
  };
  const agents: RemoteAgent[] = [];
  const dial = async (role: Role, address: string, service: URL): Promise<RemoteAgent> => {
    const name = await nameOf(role, address, service);
    const agent = await retry(`The ${name}`, async () =>
      RemoteAgent.dial(name, `ws://${address}:${service.port}`, readCredentials(stack.tokenFile), options),
    );
    agents.push(agent);
    return agent;
  };
  const close = async (): Promise<void> => void (await Promise.all(agents.map((agent) => agent.close())));

  try {
    const [host] = (await addressesOf(stack.coordinator)) as [string];
    const coordinator = await dial("coordinator", host, stack.coordinator);
    const members: RemoteAgent[] = [];
    for (const service of stack.members)
      for (const address of await addressesOf(service)) members.push(await dial("member", address, service));
    const { toxiproxy } = stack;
    if (toxiproxy !== null) await retry(`Toxiproxy at ${toxiproxy}`, () => askVersion(toxiproxy));
    return { coordinator, bindHost: host, host, members, close };
  } catch (error) {
    await close();
    throw error;
  }
}
