import { number } from "../../analysis/wording.ts";
import type { FindingView, RebalanceView } from "../view/types.ts";

export function rebalanceTitle({ number }: RebalanceView): string {
  return number === null ? "Warm-up rebalance" : `Rebalance ${number}`;
}

export function causeOf({ cause }: RebalanceView): string {
  return cause === "max-poll" ? "max.poll" : cause.replaceAll("-", " ");
}

export function findingTitle({ kind, count }: FindingView): string {
  return `${kind.charAt(0).toUpperCase()}${kind.slice(1).replaceAll("-", " ")}${count > 1 ? ` ×${number(count)}` : ""}`;
}
