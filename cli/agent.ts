import { listenAsAgent } from "../runner/live/remote/agent-server.ts";
import { print } from "./output.ts";

interface AgentFlags {
  host: string;
  port: number;
  tokenFile: string;
}

/** Runs until a signal ends it. The reapers then remove what it started. */
export async function agent({ host, port, tokenFile }: AgentFlags): Promise<void> {
  print(process.stdout, [`The agent listens on ${host}:${await listenAsAgent({ host, port }, tokenFile)}.`]);
}
