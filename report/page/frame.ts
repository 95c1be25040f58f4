// The parts that every kind of page is built from.
import { button, type Child, el } from "./dom.ts";
import { isDark, switchTheme } from "./medium.ts";

export function pageHeader(title: string, ...about: Child[]): HTMLElement {
  return el(
    "header",
    { class: "top" },
    el(
      "div",
      {},
      el("p", { class: "brand" }, "rebalance-lab"),
      el("h1", { id: "title", tabindex: "-1" }, title),
      about,
    ),
    button("theme", isDark() ? "Light" : "Dark", switchTheme),
  );
}

export function section(id: string, title: string, content: Child, controls: Child = null): HTMLElement {
  return el("section", { id }, el("header", {}, el("h2", {}, title), controls), content);
}
