import { refuse } from "../tree.ts";
import { quote } from "../wording.ts";

const MOST_NAMED = 10;

/** The names that the user gave with --consumer. One name picks a container, and another one of its bindings. */
export class Choice {
  readonly #fileName: string;
  readonly #wanted: string[];
  readonly #used = new Set<string>();

  constructor(fileName: string, names: string | undefined) {
    this.#fileName = fileName;
    this.#wanted = names?.split(",").map((name) => name.trim()) ?? [];
  }

  /** The only name, or the one that the user picked. `kinds` is a plural, such as "channels". */
  among(kinds: string, found: string[]): string | undefined {
    const names = [...new Set(found)];
    const fits = (name: string, wanted: string): boolean => name === wanted || name.split("/").includes(wanted);
    const exact = names.filter((name) => this.#wanted.includes(name));
    const picked = exact.length > 0 ? exact : names.filter((name) => this.#wanted.some((each) => fits(name, each)));
    const [first, ...others] = picked.length > 0 ? picked : names;
    if (others.length > 0) {
      const listed = names.slice(0, MOST_NAMED).map(quote).join(", ") + (names.length > MOST_NAMED ? " and more" : "");
      refuse(
        { where: this.#fileName },
        `several consumers: the ${kinds} ${listed}; pick one with --consumer NAME, or keep only that one in the file`,
      );
    }
    for (const wanted of this.#wanted) if (first !== undefined && fits(first, wanted)) this.#used.add(wanted);
    return first;
  }

  /** A name that picked nothing is refused, since the user would take the result for that consumer's. */
  checkAllUsed(): void {
    const unused = this.#wanted.find((name) => !this.#used.has(name));
    if (unused !== undefined) refuse({ where: this.#fileName }, `found no consumer named ${quote(unused)}`);
  }
}
