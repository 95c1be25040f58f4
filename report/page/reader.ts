// Keeps the reader's focus, scrolling and selected text while elements are replaced. Elements are matched by id.

type Restore = () => void;

/** How far back a selected text is looked for, in characters, after the text before it has changed. */
const MAX_SHIFT = 40;

function rememberFocus(): Restore {
  const id = document.activeElement?.id;
  return () => id && document.getElementById(id)?.focus({ preventScroll: true });
}

function rememberScrolling(): Restore {
  const scrolled = Array.from(document.querySelectorAll(".scrolls"), ({ id, scrollLeft, scrollTop }) => ({
    id,
    left: scrollLeft,
    top: scrollTop,
  }));
  // The section at the top of the window stays where it is, even if what is above it grows.
  const section = [...document.querySelectorAll("main > section")].find(
    (each) => each.getBoundingClientRect().bottom > 0,
  );
  const [windowTop, sectionTop] = [scrollY, section?.getBoundingClientRect().top ?? 0];
  return () => {
    for (const { id, ...offsets } of scrolled) document.getElementById(id)?.scrollTo(offsets);
    const same = windowTop > 0 && section ? document.getElementById(section.id) : null;
    const top = same ? scrollY + same.getBoundingClientRect().top - sectionTop : windowTop;
    if (Math.abs(top - scrollY) >= 1) scrollTo({ top });
  };
}

/** The text node that holds the character at `offset` of the element's text, and the offset within that node. */
function pointAt(element: Element, offset: number): [Node, number] {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  let rest = offset;
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    if (rest < (node as Text).length) return [node, rest];
    rest -= (node as Text).length;
  }
  return [element, element.childNodes.length];
}

function rememberSelection(): Restore {
  const selection = getSelection();
  const range = selection && !selection.isCollapsed ? selection.getRangeAt(0) : null;
  const around = range?.commonAncestorContainer;
  const holder = (around instanceof Element ? around : around?.parentElement)?.closest("[id]");
  if (!range || !holder || range.toString() === "") return () => {};
  const before = new Range();
  before.setStart(holder, 0);
  before.setEnd(range.startContainer, range.startOffset);
  const [text, offset] = [range.toString(), before.toString().length];
  return () => {
    const same = document.getElementById(holder.id);
    if (!same || same === holder) return;
    const all = same.textContent ?? "";
    const found = all.startsWith(text, offset) ? offset : all.indexOf(text, offset - MAX_SHIFT);
    const start = found < 0 ? offset : found;
    const [lastNode, lastOffset] = pointAt(same, start + text.length - 1);
    const endOffset = lastNode === same ? lastOffset : lastOffset + 1;
    getSelection()?.setBaseAndExtent(...pointAt(same, start), lastNode, endOffset);
  };
}

/** Call the result once the elements have been replaced. */
export function rememberReader(): Restore {
  const parts = [rememberFocus(), rememberSelection(), rememberScrolling()];
  return () => {
    for (const restore of parts) restore();
  };
}
