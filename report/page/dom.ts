import { isPrinting } from "./medium.ts";

export type Child = Node | string | null | false;

function isShown(child: Child): child is Node | string {
  return child !== null && child !== false;
}

/** Strings become text nodes, which is the only way that text gets into the page. */
export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: (Child | Child[])[]
): HTMLElementTagNameMap[Tag] {
  return fill(document.createElement(tag), attributes, children.flat());
}

export function svg(tag: string, attributes: Record<string, string | number>, ...children: Child[]): SVGElement {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill<Created extends Element>(
  element: Created,
  attributes: Record<string, string | number>,
  children: Child[],
): Created {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (isShown(child)) element.append(child);
  return element;
}

/** `id` lets it keep the focus when the page is drawn again. */
export function button(
  id: string,
  text: string,
  act: () => void,
  attributes: Record<string, string> = {},
): HTMLElement {
  const element = el("button", { id, type: "button", ...attributes }, text);
  element.addEventListener("click", act);
  return element;
}

const opened = new Map<string, boolean>();

/** The content is built when it is first opened. It stays open or closed when the page is drawn again, and is open on paper. */
export function disclosure(id: string, summary: Child, content: () => Child[], open = false): HTMLElement {
  if (isPrinting()) return el("details", { open: "" }, el("summary", {}, summary), content());
  const details = el("details", {}, el("summary", { id }, summary));
  const toggled = (): void => {
    if (details.isConnected) opened.set(id, details.open);
    if (details.open && details.children.length === 1) details.append(...content().filter(isShown));
  };
  details.open = opened.get(id) ?? open;
  details.addEventListener("toggle", toggled);
  toggled();
  return details;
}

/** Short facts in a row. */
export function chips(facts: (string | null | false)[]): HTMLElement {
  return el(
    "p",
    { class: "chips" },
    facts.map((fact) => fact && el("span", {}, fact)),
  );
}
