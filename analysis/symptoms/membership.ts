// How a process takes part in its group, going by its client and its settings.
import { CLIENTS } from "../../model/clients.ts";
import { isEagerStrategy } from "../../protocol/rebalance-protocol.ts";
import type { ConsumerSettings } from "../../protocol/settings.ts";
import type { MemberProcess } from "../observations/processes.ts";

export function isClassic({ settings }: MemberProcess): boolean {
  return settings["group.protocol"] === "classic";
}

export function isStatic({ settings }: MemberProcess): boolean {
  return settings["group.instance.id"] !== null;
}

export function isEager(proc: MemberProcess): boolean {
  return isClassic(proc) && isEagerStrategy(proc.settings["partition.assignment.strategy"]);
}

export function hasSetting({ client }: MemberProcess, setting: keyof ConsumerSettings): boolean {
  return !CLIENTS[client].unsupported.includes(setting);
}
