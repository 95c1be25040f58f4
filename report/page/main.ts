import "uplot/dist/uPlot.min.css";
import "./page.css";
import type { Page } from "../view/types.ts";
import { storedText, unpack } from "./data.ts";
import { followRun } from "./live.ts";
import { Screen } from "./screen.ts";

const packed = storedText("page");
if (packed !== null) {
  await new Screen(await unpack<Page>(packed), false).open();
} else {
  let screen: Screen | null = null;
  followRun(async (page) => {
    if (screen) return screen.update(page);
    screen = new Screen(page, true);
    await screen.open();
  });
}
