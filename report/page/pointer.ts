// Mouse and keyboard handling for a timeline.
import { el } from "./dom.ts";
import { formatTime, MARGIN, time } from "./time-axis.ts";

/** Describes what is under the pointer. The first line is the title. */
export interface Tooltip {
  lines: string[];
  open?(): void;
}

type TooltipSource = (y: number, atMs: number, toleranceMs: number) => Tooltip | null;

/** A shorter drag is a click. */
const DRAG_PIXELS = 5;

const KEYS: Record<string, () => void> = {
  "+": () => time.zoom(0.5),
  "=": () => time.zoom(0.5),
  "-": () => time.zoom(2),
  "0": () => time.reset(),
  ArrowLeft: () => time.pan(-0.2),
  ArrowRight: () => time.pan(0.2),
};

const tooltipSources = new WeakMap<Element, TooltipSource>();

export function withTooltips(track: HTMLElement, source: TooltipSource): HTMLElement {
  tooltipSources.set(track, source);
  return track;
}

export function addPointerAndKeys(timeline: HTMLElement): void {
  const marker = el("div", { class: "marker", hidden: "" });
  const tip = el("div", { class: "tip", role: "tooltip", hidden: "" });
  timeline.append(marker, tip);
  let dragFromX: number | null = null;

  const xOf = ({ clientX }: MouseEvent): number => clientX - timeline.getBoundingClientRect().left;
  const timeAt = (x: number): number => time.timeAt(x, timeline.clientWidth);
  const trackAt = (event: MouseEvent): Element | null => {
    const inside = xOf(event) >= MARGIN.left - 9 && xOf(event) <= timeline.clientWidth - MARGIN.right;
    return (inside && document.elementFromPoint(event.clientX, event.clientY)?.closest(".track")) || null;
  };
  const tooltipUnder = (event: MouseEvent): Tooltip | null => {
    const track = trackAt(event);
    const y = event.clientY - (track?.getBoundingClientRect().top ?? 0);
    return (track && tooltipSources.get(track)?.(y, timeAt(xOf(event)), time.msPerPixel(timeline.clientWidth))) ?? null;
  };
  const hide = (): void => {
    marker.hidden = tip.hidden = true;
    dragFromX = null;
  };

  timeline.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !trackAt(event)) return;
    dragFromX = xOf(event);
    timeline.setPointerCapture(event.pointerId);
  });
  timeline.addEventListener("pointermove", (event) => {
    const x = xOf(event);
    marker.hidden = dragFromX === null && !trackAt(event);
    marker.style.left = `${Math.min(x, dragFromX ?? x)}px`;
    marker.style.width = `${Math.abs(x - (dragFromX ?? x))}px`;
    const tooltip = dragFromX === null ? tooltipUnder(event) : null;
    timeline.classList.toggle("clickable", tooltip?.open !== undefined);
    tip.hidden = !tooltip;
    if (!tooltip) return;
    const [title = "", ...lines] = tooltip.lines;
    const at = el("span", {}, formatTime(timeAt(x), time.spanMs < 10_000 ? 3 : 1));
    tip.replaceChildren(el("header", {}, el("b", {}, title), at), ...lines.map((line) => el("p", {}, line)));
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
  });
  timeline.addEventListener("pointerup", (event) => {
    const [fromX, x] = [dragFromX, xOf(event)];
    hide();
    if (fromX === null) return;
    if (Math.abs(x - fromX) < DRAG_PIXELS) tooltipUnder(event)?.open?.();
    else time.show(timeAt(Math.min(x, fromX)), timeAt(Math.max(x, fromX)));
  });
  timeline.addEventListener("pointerleave", hide);
  timeline.addEventListener("dblclick", (event) => trackAt(event) && time.reset());
  timeline.addEventListener("wheel", (event) => {
    // A plain wheel scrolls the page. A pinch on a trackpad arrives with the control key.
    if (event.ctrlKey || event.metaKey) time.zoom(Math.exp(event.deltaY / 300), timeAt(xOf(event)));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) time.pan(event.deltaX / timeline.clientWidth);
    else return;
    event.preventDefault();
  });
  timeline.addEventListener("keydown", (event) => {
    const act = event.ctrlKey || event.metaKey || event.altKey ? undefined : KEYS[event.key];
    if (!act) return;
    event.preventDefault();
    act();
  });
}
