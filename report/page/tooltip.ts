// The one tooltip of the page. It describes what is under the mouse, or what was tapped last.
import { el } from "./dom.ts";

export interface Tooltip {
  /** The first line is the title. */
  lines: string[];
  /** Shown beside the title. */
  aside?: string;
  /** What a click there does. */
  open?(): void;
}

/** Takes a point within the element, in pixels from its top left corner. */
type TooltipSource = (x: number, y: number) => Tooltip | null;

const GAP = 14;
const EDGE = 8;

const sources = new WeakMap<Element, TooltipSource>();
const tip = el("div", { class: "tip", role: "tooltip", hidden: "" });
let pointer: { clientX: number; clientY: number } | null = null;

export function withTooltips<Source extends Element>(element: Source, source: TooltipSource): Source {
  element.classList.add("has-tips");
  sources.set(element, source);
  return element;
}

export function tooltipUnder({ clientX, clientY }: NonNullable<typeof pointer>): Tooltip | null {
  const element = document.elementFromPoint(clientX, clientY)?.closest(".has-tips");
  if (!element) return null;
  const { left, top } = element.getBoundingClientRect();
  return sources.get(element)?.(clientX - left, clientY - top) ?? null;
}

/** Call it when what is under the pointer may have changed. */
export function refreshTooltip(): void {
  const tooltip = pointer && tooltipUnder(pointer);
  tip.hidden = !tooltip;
  document.body.classList.toggle("can-open", tooltip?.open !== undefined);
  if (!pointer || !tooltip) return;
  const [title = "", ...lines] = tooltip.lines;
  const header = el("header", {}, el("b", {}, title), el("span", {}, tooltip.aside ?? ""));
  tip.replaceChildren(header, ...lines.map((line) => el("p", {}, line)));
  const { clientX, clientY } = pointer;
  const { clientWidth, clientHeight } = document.documentElement;
  const fitsBelow = clientY + GAP + tip.offsetHeight + EDGE <= clientHeight;
  tip.style.left = `${Math.max(EDGE, Math.min(clientX + GAP, clientWidth - tip.offsetWidth - EDGE))}px`;
  tip.style.top = `${fitsBelow ? clientY + GAP : Math.max(EDGE, clientY - GAP - tip.offsetHeight)}px`;
}

export function followPointer(): void {
  const moveTo = (next: typeof pointer): void => {
    pointer = next;
    refreshTooltip();
  };
  // With a button down or a finger on the screen, the reader is dragging or scrolling.
  addEventListener("pointermove", (event) => moveTo(event.buttons === 0 ? event : null));
  addEventListener("pointerup", moveTo);
  addEventListener("pointercancel", () => moveTo(null));
  addEventListener("keydown", ({ key }) => key === "Escape" && moveTo(null));
  addEventListener("scroll", refreshTooltip, { capture: true, passive: true });
  document.documentElement.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && moveTo(null));
  document.body.append(tip);
}
