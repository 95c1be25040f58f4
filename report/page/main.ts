import "uplot/dist/uPlot.min.css";
import "./page.css";
import type { Page } from "../view/types.ts";
import { button, el } from "./dom.ts";
import { layOut } from "./layout.ts";
import { isDark } from "./palette.ts";
import { clearSurfaces } from "./surfaces.ts";
import { time } from "./time-axis.ts";

const packed = document.getElementById("data")?.textContent ?? "";
const live = packed === "";
const notice = el("p", { id: "notice", role: "status" });
let main = el("main");
let shown: Page | null = null;

async function unpack(text: string): Promise<Page> {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function show(page: Page): void {
  shown = page;
  document.title = `${page.title} · rebalance-lab`;
  // During a run the axis starts at one minute and doubles when it is full, up to the run's planned duration.
  const extentMs = ({ verdict, endMs, plannedMs }: Page["runs"][number]["view"]): number =>
    verdict === "running"
      ? Math.max(
          endMs,
          Math.min(plannedMs || Infinity, 60_000 * 2 ** Math.max(0, Math.ceil(Math.log2(endMs / 60_000)))),
        )
      : endMs;
  time.wholeMs = Math.max(1, ...page.runs.map(({ view }) => extentMs(view)));
  const focused = document.activeElement?.id;
  clearSurfaces();
  const themeButton = button("theme", isDark() ? "Light" : "Dark", () => setTheme(!isDark()));
  const next = el(
    "main",
    { class: page.runs.length > 1 && !page.document ? "several" : "single" },
    layOut(page, live, themeButton),
  );
  main.replaceWith(next);
  main = next;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  // The canvases are drawn in the coming frame.
  requestAnimationFrame(() => setTimeout(() => document.body.classList.add("drawn")));
}

function setTheme(dark: boolean): void {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  if (shown) show(shown);
}

function follow(): void {
  notice.textContent = "Waiting for the run to begin.";
  const updates = new EventSource("/updates");
  // Redrawing while a button is held down would cancel the click or the drag.
  let released = Promise.resolve();
  addEventListener("pointerdown", () => {
    released = new Promise((resolve) => {
      for (const type of ["pointerup", "pointercancel"])
        addEventListener(type, () => setTimeout(resolve), { once: true });
    });
  });
  let queue = Promise.resolve();
  const update = (data: string, note: string): void => {
    queue = queue.then(async () => {
      const page = await unpack(data);
      await released;
      show(page);
      notice.textContent = note;
    });
  };
  updates.addEventListener("message", ({ data }) => update(data, ""));
  updates.addEventListener("ended", ({ data }) => {
    updates.close();
    update(data, "The run has ended. Its folder keeps this page as report.html.");
  });
  updates.addEventListener("error", () => {
    notice.textContent = "The connection to the run is lost. This is the last that was seen of it.";
  });
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", ({ matches }) => setTheme(matches));
setTheme(prefersDark.matches);
document.body.append(notice, main);
if (live) follow();
else show(await unpack(packed));
