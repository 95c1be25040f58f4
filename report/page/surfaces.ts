// Everything that is drawn to a width: it is drawn when it gets one, and again when that or the zoom changes.

interface Surface {
  draw(width: number): void;
  dispose?(): void;
  /** Whether it lies on the time axis. */
  timed: boolean;
}

const surfaces = new Map<Element, Surface>();
const widths = new WeakMap<Element, number>();

const observer = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (contentRect.width === widths.get(target)) continue;
    widths.set(target, contentRect.width);
    redraw(target);
  }
});

export function addSurface(element: Element, surface: Surface): void {
  surfaces.set(element, surface);
  observer.observe(element);
}

export function redraw(element: Element): void {
  const width = widths.get(element);
  if (width) surfaces.get(element)?.draw(width);
}

export function redrawTimed(): void {
  for (const [element, { timed }] of surfaces) if (timed) redraw(element);
}

export function clearSurfaces(): void {
  observer.disconnect();
  for (const surface of surfaces.values()) surface.dispose?.();
  surfaces.clear();
}
