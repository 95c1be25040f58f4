// Keeps the reader's place and the browser's history in step.
import { addressOf, DEFAULT_PLACE, type Period, type Place, readAddress } from "./address.ts";

/** Zooms that follow each other within this time, as from a wheel, make one entry in the history. */
const ZOOM_PAUSE_MS = 250;

let place = DEFAULT_PLACE;
let showPlace = async (): Promise<void> => {};
let zoomTimer: ReturnType<typeof setTimeout> | null = null;

export function here(): Place {
  return place;
}

function stopZoomTimer(): void {
  if (zoomTimer !== null) clearTimeout(zoomTimer);
  zoomTimer = null;
}

function finishZoom(): void {
  if (zoomTimer !== null) history.replaceState(null, "", addressOf(place));
  stopZoomTimer();
}

/** Resolves when the new place is drawn. With `replaceState`, Back skips the place that the reader leaves. */
export function go(changes: Partial<Place>, how: "pushState" | "replaceState" = "pushState"): Promise<void> {
  finishZoom();
  const before = addressOf(place);
  place = { ...place, ...changes };
  history[addressOf(place) === before ? "replaceState" : how](null, "", addressOf(place));
  return showPlace();
}

/** Puts a zoom that is already drawn into the address. */
export function recordZoom(zoom: Period | null): void {
  const before = addressOf(place);
  place = { ...place, zoom };
  if (addressOf(place) === before) return;
  if (zoomTimer === null) history.pushState(null, "", addressOf(place));
  stopZoomTimer();
  zoomTimer = setTimeout(finishZoom, ZOOM_PAUSE_MS);
}

/** The address of these runs of a comparison, or of its table if there are none. */
export function addressOfRuns(runs: string[]): string {
  return addressOf({ ...DEFAULT_PLACE, runs, metric: place.metric });
}

/** Calls `show` now, and whenever the place changes. */
export function followAddress(show: () => Promise<void>): Promise<void> {
  showPlace = show;
  const arrive = (): Promise<void> => {
    stopZoomTimer();
    const named = readAddress(location.hash);
    place = named ?? DEFAULT_PLACE;
    return named ? show() : go({}, "replaceState");
  };
  addEventListener("popstate", arrive);
  return arrive();
}
