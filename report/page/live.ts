// Takes the page's data from the server of `--watch`.
import type { Page } from "../view/types.ts";
import { unpack } from "./data.ts";
import { el } from "./dom.ts";

/** Calls `show` with each update, in their order. */
export function followRun(show: (page: Page) => Promise<void>): void {
  const notice = el("p", { id: "notice", role: "status" }, "Waiting for the run to begin.");
  document.body.append(notice);
  // Redrawing while a button is held down would cancel the click or the drag.
  let released = Promise.resolve();
  addEventListener("pointerdown", ({ button }) => {
    // The menu that another button opens may swallow its release.
    if (button !== 0) return;
    released = new Promise((resolve) => {
      for (const type of ["pointerup", "pointercancel"])
        addEventListener(type, () => setTimeout(resolve), { once: true });
    });
  });
  let queue = Promise.resolve();
  const update = (data: string, note: string): void => {
    queue = queue.then(async () => {
      const page = await unpack<Page>(data);
      await released;
      await show(page);
      notice.textContent = note;
    });
  };
  const updates = new EventSource("/updates");
  updates.addEventListener("message", ({ data }) => update(data, ""));
  updates.addEventListener("ended", ({ data }) => {
    updates.close();
    update(data, "The run has ended. Its folder keeps this page as report.html.");
  });
  updates.addEventListener("error", () => {
    notice.textContent = "The connection to the run is lost. This is the last that was seen of it.";
  });
}
