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

export function redrawAfterZoom(): void {
  for (const [element, { followsZoom }] of surfaces) if (followsZoom) redraw(element);
}

export function clearSurfaces(): void {
  observer.disconnect();
  for (const surface of surfaces.values()) surface.dispose?.();
  surfaces.clear();
}
