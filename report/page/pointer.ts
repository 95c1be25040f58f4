// Mouse, touch and keyboard handling for a timeline.
import { el } from "./dom.ts";
import { formatTime, MARGIN, time } from "./time-axis.ts";
import { type Tooltip, tooltipUnder, withTooltips } from "./tooltip.ts";

/** A shorter drag is a click. A finger is less steady than a mouse. */
const DRAG_PIXELS = { mouse: 5, finger: 12 };
/** A marker at the start of the axis reaches this far into the labels. */
const MARKER_RADIUS = 9;

const KEYS: Record<string, () => void> = {
  "+": () => time.zoom(0.5),
  "=": () => time.zoom(0.5),
  "-": () => time.zoom(2),
  "0": () => time.reset(),
  ArrowLeft: () => time.pan(-0.2),
  ArrowRight: () => time.pan(0.2),
};

/** `describe` says what a track shows at a time. `nameAt` gives the whole name behind a label. */
export function withTimeTooltips(
  track: HTMLElement,
  describe: (y: number, atMs: number, pixelMs: number) => Tooltip | null,
  nameAt: (y: number) => string = () => "",
): HTMLElement {
  return withTooltips(track, (x, y) => {
    const width = track.clientWidth;
    if (x < MARGIN.left - MARKER_RADIUS) return nameAt(y) ? { lines: [nameAt(y)] } : null;
    const atMs = time.timeAt(x, width);
    const tooltip = x <= width - MARGIN.right ? describe(y, atMs, time.msPerPixel(width)) : null;
    return tooltip && { ...tooltip, aside: formatTime(atMs, time.spanMs < 10_000 ? 3 : 1) };
  });
}

export function addPointerAndKeys(timeline: HTMLElement): void {
  const marker = el("div", { class: "marker", hidden: "" });
  timeline.append(marker);
  let dragFromX: number | null = null;
  let wasDrag = false;

  const xOf = ({ clientX }: MouseEvent): number => clientX - timeline.getBoundingClientRect().left;
  const timeAt = (x: number): number => time.timeAt(x, timeline.clientWidth);
  const isOnTrack = (event: MouseEvent): boolean =>
    xOf(event) >= MARGIN.left - MARKER_RADIUS &&
    xOf(event) <= timeline.clientWidth - MARGIN.right &&
    Boolean(document.elementFromPoint(event.clientX, event.clientY)?.closest(".track"));
  const endDrag = (): void => {
    marker.hidden = true;
    dragFromX = null;
  };

  timeline.addEventListener("pointerdown", (event) => {
    wasDrag = false;
    if (event.button !== 0 || !isOnTrack(event)) return;
    dragFromX = xOf(event);
    timeline.setPointerCapture(event.pointerId);
  });
  timeline.addEventListener("pointermove", (event) => {
    const x = xOf(event);
    marker.hidden = dragFromX === null && !isOnTrack(event);
    marker.style.left = `${Math.min(x, dragFromX ?? x)}px`;
    marker.style.width = `${Math.abs(x - (dragFromX ?? x))}px`;
  });
  timeline.addEventListener("pointerup", (event) => {
    const [fromX, x] = [dragFromX ?? xOf(event), xOf(event)];
    endDrag();
    wasDrag = Math.abs(x - fromX) >= DRAG_PIXELS[event.pointerType === "touch" ? "finger" : "mouse"];
    if (wasDrag) time.show(timeAt(Math.min(x, fromX)), timeAt(Math.max(x, fromX)));
  });
  timeline.addEventListener("click", (event) => wasDrag || tooltipUnder(event)?.open?.());
  timeline.addEventListener("pointerleave", endDrag);
  timeline.addEventListener("dblclick", (event) => isOnTrack(event) && time.reset());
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
