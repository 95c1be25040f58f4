import { isPrinting } from "./medium.ts";
import { type Appearance, colour, FONT, fillOf, themed } from "./palette.ts";
import { MARGIN, time } from "./time-axis.ts";

/** In pixels. It keeps a very short span visible. */
const MIN_SPAN_WIDTH = 1.5;
const MIN_TEXT_HEIGHT = 11;
/** Paper has finer dots than most screens. */
const PRINT_SCALE = 2;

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
    const scale = isPrinting() ? PRINT_SCALE : devicePixelRatio;
    Object.assign(canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    this.context = canvas.getContext("2d") as CanvasRenderingContext2D;
    this.context.scale(scale, scale);
    this.context.font = FONT;
    this.context.textBaseline = "middle";
  }

  x(timeMs: number): number {
    return Math.max(MARGIN.left, Math.min(time.x(timeMs, this.width), this.width - MARGIN.right));
  }

  /** Labels the span with the first of `texts` that fits. Returns false if none fits. */
  span(fromMs: number, toMs: number, appearance: Appearance, texts: string[] = []): boolean {
    if (toMs < time.fromMs || fromMs > time.toMs) return true;
    const { context, top, height } = this;
    const left = this.x(fromMs);
    const width = Math.max(MIN_SPAN_WIDTH, this.x(toMs) - left);
    context.fillStyle = width < 4 || height < 3 ? themed(appearance.fill) : fillOf(appearance);
    context.fillRect(left, top, width, height);
    if (height < MIN_TEXT_HEIGHT || width < 16) return false;
    const text = texts.find((each) => this.measure(each) + 8 <= width);
    if (text === undefined) return false;
    context.fillStyle = themed(appearance.fill);
    context.fillRect(left + 2, top + height / 2 - 5.5, this.measure(text) + 4, 11);
    this.write(text, left + 4, themed(appearance.ink));
    return true;
  }

  /** A round marker at one point in time. */
  badge(atMs: number, appearance: Appearance, text: string): void {
    if (atMs < time.fromMs || atMs > time.toMs) return;
    const { context, top, height } = this;
    if (height < MIN_TEXT_HEIGHT) return void this.span(atMs, atMs + time.msPerPixel(this.width) * 4, appearance);
    const size = Math.min(height, 18);
    const width = Math.max(size, this.measure(text) + 9);
    context.beginPath();
    context.roundRect(this.x(atMs) - width / 2, top + (height - size) / 2, width, size, size / 2);
    context.fillStyle = themed(appearance.fill);
    context.strokeStyle = colour("surface");
    context.fill();
    context.stroke();
    this.write(text, this.x(atMs) - this.measure(text) / 2, themed(appearance.ink));
  }

  /** The width that a lane's label may have. */
  labelRoom(hasSwatch: boolean): number {
    return MARGIN.left - (hasSwatch ? 22 : 8);
  }

  label(text: string, swatch: Appearance | null, isMarked: boolean): void {
    const room = this.labelRoom(swatch !== null);
    const left = room - this.measure(text);
    if (isMarked) {
      this.context.fillStyle = colour("highlight");
      this.context.fillRect(left - 2, this.top, room - left + 4, this.height);
    }
    this.write(text, left, colour(isMarked || isPrinting() ? "text" : "muted"));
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
