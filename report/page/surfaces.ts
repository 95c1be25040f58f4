// A surface is an element whose drawing depends on its width. It is drawn again when the width or the zoom changes.

interface Surface {
  draw(width: number): void;
  dispose?(): void;
  /** True for a surface on the time axis. */
  followsZoom: boolean;
}

const surfaces = new Map<Element, Surface>();
const widths = new WeakMap<Element, number>();

const observer = new ResizeObserver((entries) => {
  drawResized(entries.map(({ target }) => target));
});

function drawResized(elements: Element[]): void {
  // All are measured before any is drawn, so that the browser lays the page out only once.
  const resized = elements.filter((element) => element.clientWidth !== widths.get(element));
  for (const element of resized) widths.set(element, element.clientWidth);
  for (const element of resized) redraw(element);
}

/** Draws the new surfaces now, and not in the coming frame. */
export function drawSurfaces(): void {
  drawResized([...surfaces.keys()]);
}

export function addSurface(element: Element, surface: Surface): void {
  surfaces.set(element, surface);
  observer.observe(element);
}

export function redraw(element: Element): void {
  const width = widths.get(element);
  if (width) surfaces.get(element)?.draw(width);
}

export function redrawAfterZoom(): void {
  for (const [element, { followsZoom }] of surfaces) if (followsZoom) redraw(element);
}

export function clearSurfaces(): void {
  observer.disconnect();
  for (const surface of surfaces.values()) surface.dispose?.();
  surfaces.clear();
}
