/** @typedef {import('./api.js').Span} Span */

/** Picks a moment in a plot by mouse, tap or arrow keys, and a window by dragging or with Shift. */
export class Pointer {
  /**
   * @param {import('./plot.js').Plot} plot
   * @param {(span: Span) => void} onZoom
   * @param {() => void} onPoint
   */
  constructor(plot, onZoom, onPoint) {
    this.plot = plot;
    this.onZoom = onZoom;
    this.onPoint = onPoint;
    /** @type {?number} */
    this.time = null;
    /** @type {?number} Where a window that is being picked begins. */
    this.anchor = null;
    /** @type {?SVGElement} */
    this.shape = null;

    const svg = plot.svg;
    svg.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      svg.setPointerCapture(event.pointerId);
      this.move(this.timeAt(event), this.timeAt(event));
    });
    svg.addEventListener('pointermove', (event) => this.move(this.timeAt(event), this.anchor));
    svg.addEventListener('pointerup', () => this.finish());
    svg.addEventListener('pointercancel', () => this.move(null, null));
    // A finger leaves as it lifts, and its value is to stay.
    svg.addEventListener('pointerleave', (event) => event.pointerType === 'mouse' && this.move(null, null));
    svg.addEventListener('blur', () => this.move(null, null));
    svg.addEventListener('keydown', (event) => this.takeKey(event));
  }

  /**
   * @param {PointerEvent} event
   * @returns {number}
   */
  timeAt(event) {
    const {svg, left, width, span} = this.plot;
    return span.from + (event.clientX - svg.getBoundingClientRect().left - left) / width * (span.to - span.from);
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    const {from, to} = this.plot.span;
    const now = this.time === null ? (from + to) / 2 : this.time;
    /** @type {Record<string, number>} */
    const targets = {ArrowLeft: now - (to - from) / 100, ArrowRight: now + (to - from) / 100, Home: from, End: to};
    const anchor = this.anchor === null ? now : this.anchor;
    if (event.key === 'Enter') this.finish();
    else if (event.key === 'Escape') this.move(null, null);
    else if (event.key in targets) this.move(targets[event.key], event.shiftKey ? anchor : null);
    else return;
    event.preventDefault();
  }

  /**
   * @param {?number} time
   * @param {?number} anchor
   */
  move(time, anchor) {
    const {from, to} = this.plot.span;
    [this.time, this.anchor] = [time, anchor].map((any) => any === null ? null : Math.max(from, Math.min(to, any)));
    this.draw();
    this.onPoint();
  }

  /** @returns {?Span} */
  picked() {
    if (this.time === null) return null;
    const anchor = this.anchor === null ? this.time : this.anchor;
    return {from: Math.min(anchor, this.time), to: Math.max(anchor, this.time)};
  }

  finish() {
    const span = this.picked();
    const isWindow = span !== null && this.plot.x(span.to) - this.plot.x(span.from) > 6;
    this.move(isWindow ? null : this.time, null);
    if (span && isWindow) this.onZoom(span);
  }

  draw() {
    if (this.shape) this.shape.remove();
    const span = this.picked();
    if (!span) return;
    const x = this.plot.x(span.from);
    const width = Math.max(this.plot.x(span.to) - x, 2);
    this.shape = this.plot.add('rect', {class: 'selection', x, width, height: this.plot.y - 22});
  }
}
