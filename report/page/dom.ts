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

/** The content is built when it is first opened. It stays open or closed when the page is drawn again. */
export function disclosure(id: string, summary: Child, content: () => Child[], open = false): HTMLElement {
  const details = el("details", {}, el("summary", { id }, summary));
  const toggled = (): void => {
    opened.set(id, details.open);
    if (details.open && details.children.length === 1) details.append(...content().filter(isShown));
  };
  details.open = opened.get(id) ?? open;
  details.addEventListener("toggle", toggled);
  toggled();
  return details;
}

/** A heading may break after a dot, as metric paths are long. */
export function table(columns: string[], rows: HTMLElement[], numeric: (column: number) => boolean): HTMLElement {
  const head = el(
    "tr",
    {},
    columns.map((name) =>
      el(
        "th",
        { scope: "col" },
        name.split(/(?<=\.)/).flatMap((part) => [part, el("wbr")]),
      ),
    ),
  );
  for (const row of [head, ...rows]) {
    for (const [column, cell] of [...row.children].entries()) cell.classList.toggle("number", numeric(column));
  }
  return el("div", { class: "scrolls", tabindex: "0" }, el("table", {}, el("thead", {}, head), el("tbody", {}, rows)));
}

export function row(cells: (Child | Child[])[]): HTMLElement {
  return el(
    "tr",
    {},
    cells.map((cell) => el("td", {}, cell)),
  );
}
