import { BadInput } from "../../../util/failures.ts";

/** The services of a Compose stack, as the runner's environment names them. */
export interface Stack {
  coordinator: URL;
  /** Each may stand for many containers. */
  members: URL[];
  tokenFile: string;
  toxiproxy: string | null;
}

const COORDINATOR = "REBALANCE_LAB_COORDINATOR_AGENT";
const MEMBERS = "REBALANCE_LAB_MEMBER_AGENTS";
const TOKEN_FILE = "REBALANCE_LAB_TOKEN_FILE";
const TOXIPROXY = "REBALANCE_LAB_TOXIPROXY";

/** Null outside Compose, where the agent lives in the runner. */
export function readStack(env: NodeJS.ProcessEnv): Stack | null {
  if (!env[COORDINATOR] && !env[MEMBERS]) return null;
  const need = (name: string): string => {
    const value = env[name];
    if (!value) throw new BadInput(`${name} is not set, and a run on remote agents needs it.`);
    return value;
  };
  const service = (name: string, text: string): URL => {
    if (!/^[\w.-]+:\d+$/.test(text) || !URL.canParse(`ws://${text}`))
      throw new BadInput(`${name} must be a host and a port, such as member:7070, not "${text}".`);
    return new URL(`ws://${text}`);
  };
  return {
    coordinator: service(COORDINATOR, need(COORDINATOR)),
    members: need(MEMBERS)
      .split(",")
      .map((text) => service(MEMBERS, text)),
    tokenFile: need(TOKEN_FILE),
    toxiproxy: env[TOXIPROXY] || null,
  };
}
