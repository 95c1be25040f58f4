// What the page is drawn for: a wide screen, a phone or paper, and in which theme.

const narrowScreen = matchMedia("(max-width: 640px)");
const darkScreen = matchMedia("(prefers-color-scheme: dark)");

let printing = false;
let darkByChoice: boolean | null = null;
let changed = (): void => {};

export function isPrinting(): boolean {
  return printing;
}

export function isNarrow(): boolean {
  return !printing && narrowScreen.matches;
}

export function isDark(): boolean {
  return !printing && (darkByChoice ?? darkScreen.matches);
}

function tellStyles(): void {
  const { dataset } = document.documentElement;
  dataset.theme = isDark() ? "dark" : "light";
  dataset.medium = printing ? "paper" : isNarrow() ? "narrow" : "wide";
}

export function setPrinting(value: boolean): void {
  printing = value;
  tellStyles();
}

export function switchTheme(): void {
  darkByChoice = !isDark();
  changed();
}

/** Calls `draw` whenever the theme or the kind of screen has changed. */
export function followMedium(draw: () => void): void {
  changed = () => {
    // Printing changes both queries, but not what is drawn for it.
    if (printing) return;
    tellStyles();
    draw();
  };
  for (const query of [narrowScreen, darkScreen]) query.addEventListener("change", changed);
  tellStyles();
}
