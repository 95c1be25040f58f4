// Reads a report as its reader would: texts, tooltips, and what is written on its canvases.
import type { Locator, Page } from "playwright-core";

/** The timeline's room for labels and for a scroll bar, on a wide screen and with short names. */
const MARGIN = { left: 124, right: 18 };

/** Has each canvas keep the texts that were written on it since it was last cleared, in a `texts` property. */
const RECORD_CANVAS_TEXTS = `
  const { prototype } = CanvasRenderingContext2D;
  const { fillText, scale } = prototype;
  prototype.scale = function (...args) { this.canvas.texts = []; scale.apply(this, args); };
  prototype.fillText = function (...args) { this.canvas.texts?.push(args[0]); fillText.apply(this, args); };`;

export class Reader {
  private constructor(readonly page: Page) {}

  static async of(page: Page): Promise<Reader> {
    await page.addInitScript(RECORD_CANVAS_TEXTS);
    return new Reader(page);
  }

  text(selector: string): Promise<string> {
    return this.page.locator(selector).first().innerText();
  }

  texts(selector: string): Promise<string[]> {
    return this.page.locator(selector).allTextContents();
  }

  /** The first track whose description begins with `title`. */
  track(title: string): Locator {
    return this.page.locator(`.track:has([aria-label^="${title}"])`).first();
  }

  pixels(title: string): Promise<string> {
    return this.track(title)
      .locator("canvas")
      .evaluate((canvas) => canvas.toDataURL());
  }

  writtenOn(title: string): Promise<string[]> {
    return this.track(title)
      .locator("canvas")
      .evaluate((canvas) => canvas.texts);
  }

  /** Where a share of the time axis lies on a track, `down` pixels below its top. */
  async pointOn(title: string, share: number, down = 8): Promise<[x: number, y: number]> {
    await this.track(title).scrollIntoViewIfNeeded();
    const { x = 0, y = 0, width = 0 } = (await this.track(title).boundingBox()) ?? {};
    return [x + MARGIN.left + (width - MARGIN.left - MARGIN.right) * share, y + down];
  }

  async tipAt(title: string, share: number, down?: number): Promise<string> {
    await this.page.mouse.move(...(await this.pointOn(title, share, down)));
    return this.text(".tip");
  }

  /** The part of the address after the "#". */
  get address(): string {
    return new URL(this.page.url()).hash.slice(1);
  }

  focusedId(): Promise<string> {
    return this.page.evaluate("document.activeElement.id");
  }

  async reload(): Promise<void> {
    await this.page.reload();
    await this.page.waitForSelector("body.drawn");
  }
}
