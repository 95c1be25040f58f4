import type { ChildMessage, CoordinatorOrder, MemberOrder } from "../../ipc/child.ts";
import type { Signal } from "../play/cluster.ts";

export type Role = "coordinator" | "gateway" | "member";

export interface ChildExit {
  code: number | null;
  signal: string | null;
  /** The end of its standard error, or why it could not start. */
  output: string;
}

/** It is never called from inside a call to the agent, and `exited` comes after the last message. */
export interface ChildListener {
  message(message: ChildMessage): void;
  exited(exit: ChildExit): void;
}

export interface Child {
  send(order: MemberOrder | CoordinatorOrder): void;
  signal(signal: Signal): void;
}

/** Starts and signals processes for the runner, on this machine or in another container. */
export interface Agent {
  spawn(role: Role, listener: ChildListener): Child;
  /** Kills what it started, and resolves once that is gone. */
  close(): Promise<void>;
}
