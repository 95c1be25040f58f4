import { colour, FONT, fillOf, type Look, themed } from "./palette.ts";
import { MARGIN, time } from "./time-axis.ts";

/** However short a span is, it can be seen. */
const THINNEST = 1.5;
const LOWEST_TEXT = 11;

/** Draws spans of time into one lane after another. */
export class Pen {
  readonly context: CanvasRenderingContext2D;
  top = 0;
  height = 0;

  constructor(
    canvas: HTMLCanvasElement,
    readonly width: number,
    height: number,
  ) {
    Object.assign(canvas, {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    this.context = canvas.getContext("2d") as CanvasRenderingContext2D;
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = FONT;
    this.context.textBaseline = "middle";
  }

  x(timeMs: number): number {
    return Math.max(MARGIN.left, Math.min(time.x(timeMs, this.width), this.width - MARGIN.right));
  }

  /** It bears the first of `texts` that fits. Returns false if none did. */
  span(fromMs: number, toMs: number, look: Look, texts: string[] = []): boolean {
    if (toMs < time.fromMs || fromMs > time.toMs) return true;
    const { context, top, height } = this;
    const left = this.x(fromMs);
    const width = Math.max(THINNEST, this.x(toMs) - left);
    context.fillStyle = width < 4 || height < 3 ? themed(look.fill) : fillOf(look);
    context.fillRect(left, top, width, height);
    if (height < LOWEST_TEXT || width < 16) return false;
    const text = texts.find((each) => this.measure(each) + 8 <= width);
    if (text === undefined) return false;
    context.fillStyle = themed(look.fill);
    context.fillRect(left + 2, top + height / 2 - 5.5, this.measure(text) + 4, 11);
    this.write(text, left + 4, themed(look.ink));
    return true;
  }

  /** A round mark on a moment. */
  badge(atMs: number, look: Look, text: string): void {
    if (atMs < time.fromMs || atMs > time.toMs) return;
    const { context, top, height } = this;
    if (height < LOWEST_TEXT) return void this.span(atMs, atMs + time.msPerPixel(this.width) * 4, look);
    const size = Math.min(height, 18);
    const width = Math.max(size, this.measure(text) + 9);
    context.beginPath();
    context.roundRect(this.x(atMs) - width / 2, top + (height - size) / 2, width, size, size / 2);
    context.fillStyle = themed(look.fill);
    context.strokeStyle = colour("surface");
    context.fill();
    context.stroke();
    this.write(text, this.x(atMs) - this.measure(text) / 2, themed(look.ink));
  }

  label(text: string, swatch: Look | null): void {
    const room = MARGIN.left - (swatch ? 24 : 10);
    // Names differ at their ends, as worker-17 and worker-18 do.
    let shown = text;
    for (let kept = 30; kept > 1 && this.measure(shown) > room; kept -= 2) {
      shown = `${text.slice(0, kept / 2)}…${text.slice(-kept / 2)}`;
    }
    this.write(shown, room - this.measure(shown), colour("muted"));
    if (!swatch) return;
    this.context.fillStyle = fillOf(swatch);
    this.context.fillRect(room + 5, this.top + this.height / 2 - 5, 10, 10);
  }

  measure(text: string): number {
    return this.context.measureText(text).width;
  }

  write(text: string, x: number, ink: string): void {
    this.context.fillStyle = ink;
    this.context.fillText(text, x, this.top + this.height / 2 + 0.5);
  }
}
