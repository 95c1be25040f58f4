import type { RunView } from "../view/types.ts";

/** One of the runs that are shown, and its position among them. */
export interface Pane {
  index: number;
  label: string;
  view: RunView;
}
