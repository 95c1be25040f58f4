import type { ProgramVariable } from "../../../input/program-variables.ts";
import type { Signal } from "../../play/cluster.ts";
import type { Image } from "../containers/image.ts";
import type { LocalAgent, ProgramListener } from "../local-agent.ts";
import { startError } from "./start-error.ts";

export type Command = [program: string, ...args: string[]];

/** What the pools with `client: app` run. An image's `args`, if there are any, replace its own command. */
export type UserProgram = { variables: ProgramVariable[] } & ({ command: Command } | { image: Image; args: string[] });

export interface Launch {
  member: string;
  /** The acks file on this machine. */
  acksPath: string;
  /** Returns the program's variables, given the path under which the program finds its acks file. */
  environment(acksPath: string): Record<string, string>;
}

export interface LaunchListener extends ProgramListener {
  /** The program's own code has begun to run. */
  running(): void;
}

/** Starts a user's program, as processes or as containers. */
export interface Launcher {
  /** The name by which the program reaches this machine's loopback, if it does not share it. */
  readonly loopbackAlias: string | null;
  /** Returns a function that signals the program. */
  launch(launch: Launch, listener: LaunchListener): (signal: Signal) => void;
  close(): Promise<void>;
}

export function processLauncher(agent: LocalAgent, command: Command): Launcher {
  return {
    loopbackAlias: null,
    launch: ({ acksPath, environment }, listener) => {
      const explain = (error: NodeJS.ErrnoException): void =>
        listener.startError(startError(command[0], error.code) ?? error);
      listener.running();
      try {
        return agent.launch(command, environment(acksPath), { ...listener, startError: explain });
      } catch (error) {
        // Node throws some of the errors of a start, and emits the others.
        explain(error as Error);
        return () => {};
      }
    },
    close: async () => {},
  };
}
