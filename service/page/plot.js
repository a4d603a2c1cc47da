import {moment, zoneOffset} from './text.js';

/** @typedef {import('./api.js').Span} Span */
/** @typedef {import('./api.js').Piece} Piece */

/**
 * @typedef {object} Picture
 * @property {Span} span
 * @property {Piece[]} pieces
 * @property {{colour: string, watts: (piece: Piece) => ?number}[]} traces
 * @property {boolean} hasBand Whether the least and the peak watts of each piece are shown.
 * @property {Span[]} gaps
 * @property {{time: number, label: string}[]} markers
 */

const margin = {left: 52, right: 8, top: 14, bottom: 18};
const timeSteps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];

/**
 * The least of 1, 2 or 5 times a power of ten that is at least `least`.
 * @param {number} least
 * @returns {number}
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
}

/** Watts over time, in an SVG element. Dragging across it picks a window. */
export class Plot {
  /**
   * @param {SVGSVGElement} svg
   * @param {(span: Span) => void} onZoom
   * @param {(time: ?number) => void} onPoint
   */
  constructor(svg, onZoom, onPoint) {
    this.svg = svg;
    this.span = {from: 0, to: 1};
    this.width = 0;
    /** @type {?number} */
    this.dragFrom = null;
    this.selection = this.add('rect', {class: 'selection', y: margin.top, height: '100%', width: 0});

    svg.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      this.dragFrom = this.timeAt(event);
      svg.setPointerCapture(event.pointerId);
    });
    svg.addEventListener('pointermove', (event) => {
      onPoint(this.timeAt(event));
      this.showSelection(this.dragged(event));
    });
    svg.addEventListener('pointerup', (event) => {
      const span = this.dragged(event);
      this.endDrag();
      if (span && this.x(span.to) - this.x(span.from) > 4) onZoom(span);
    });
    svg.addEventListener('pointercancel', () => this.endDrag());
    svg.addEventListener('pointerleave', () => onPoint(null));
  }

  /**
   * @param {PointerEvent} event
   * @returns {?Span}
   */
  dragged(event) {
    if (this.dragFrom === null) return null;
    const time = this.timeAt(event);
    return {from: Math.min(this.dragFrom, time), to: Math.max(this.dragFrom, time)};
  }

  /** @param {?Span} span */
  showSelection(span) {
    this.selection.setAttribute('x', String(span ? this.x(span.from) : 0));
    this.selection.setAttribute('width', String(span ? this.x(span.to) - this.x(span.from) : 0));
  }

  endDrag() {
    this.dragFrom = null;
    this.showSelection(null);
  }

  /**
   * @param {number} time
   * @returns {number}
   */
  x(time) {
    return margin.left + this.width * Math.max(0, Math.min(1, (time - this.span.from) / (this.span.to - this.span.from)));
  }

  /**
   * @param {PointerEvent} event
   * @returns {number}
   */
  timeAt(event) {
    const share = (event.clientX - this.svg.getBoundingClientRect().left - margin.left) / this.width;
    return this.span.from + Math.max(0, Math.min(1, share)) * (this.span.to - this.span.from);
  }

  /**
   * @param {string} tag
   * @param {Record<string, string|number>} attributes
   * @param {string} [text]
   * @returns {SVGElement}
   */
  add(tag, attributes, text = '') {
    const shape = /** @type {SVGElement} */ (document.createElementNS(this.svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
    shape.textContent = text;
    return this.svg.appendChild(shape);
  }

  /** @param {Picture} picture */
  draw(picture) {
    if (this.dragFrom !== null) return;
    const box = this.svg.getBoundingClientRect();
    const bottom = box.height - margin.bottom;
    this.span = picture.span;
    this.width = Math.max(box.width - margin.left - margin.right, 1);
    this.svg.replaceChildren(this.selection);

    const y = this.drawWattsAxis(picture, bottom);
    this.drawTimeAxis(bottom);
    for (const gap of picture.gaps) {
      const width = Math.max(this.x(gap.to) - this.x(gap.from), 2);
      this.add('rect', {class: 'gap', x: this.x(gap.from), y: margin.top, width, height: bottom - margin.top});
    }
    if (picture.hasBand) this.drawBand(picture.pieces, y);
    for (const trace of picture.traces) {
      let path = '';
      let reached = NaN;
      for (const piece of picture.pieces) {
        const watts = trace.watts(piece);
        if (watts === null) continue;
        // A value stands for its whole interval, so the trace is made of steps.
        path += piece.from === reached ? 'V' : `M${this.x(piece.from).toFixed(1)} `;
        path += `${y(watts).toFixed(1)}H${this.x(piece.to).toFixed(1)}`;
        reached = piece.to;
      }
      this.add('path', {class: 'trace', d: path, stroke: trace.colour});
    }
    this.drawMarkers(picture.markers, bottom);
  }

  /**
   * @param {Picture} picture
   * @param {number} bottom
   * @returns {(watts: number) => number} Where a value goes.
   */
  drawWattsAxis(picture, bottom) {
    let [low, high] = [0, 1];
    for (const piece of picture.pieces) {
      const ends = picture.hasBand ? [piece.least_watts, piece.peak_watts] : [];
      for (const watts of [...ends, ...picture.traces.map((trace) => trace.watts(piece))]) {
        [low, high] = [Math.min(low, watts || 0), Math.max(high, watts || 0)];
      }
    }
    const step = roundStep((high - low) / 5);
    high = Math.ceil(high / step) * step;
    const y = (/** @type {number} */ watts) => bottom - (bottom - margin.top) * (watts - low) / (high - low);
    for (let tick = Math.ceil(low / step); tick * step <= high + step / 2; ++tick) {
      const at = y(tick * step);
      this.add('line', {class: 'grid', x1: margin.left, x2: margin.left + this.width, y1: at, y2: at});
      this.add('text', {'x': margin.left - 6, 'y': at + 4, 'text-anchor': 'end'}, `${Number((tick * step).toPrecision(6))} W`);
    }
    return y;
  }

  /** @param {number} bottom */
  drawTimeAxis(bottom) {
    const least = (this.span.to - this.span.from) * 110 / this.width;
    const step = least < 1 ? Math.max(roundStep(least), 0.001) :
      timeSteps.find((seconds) => seconds >= least) || 86400 * roundStep(least / 86400);
    const [first, end] = step < 1 ? [11, 23] : step < 60 ? [11, 19] : step < 86400 ? [5, 16] : [0, 10];
    const zone = zoneOffset(this.span.from);
    for (let tick = Math.ceil((this.span.from + zone) / step); tick * step - zone <= this.span.to; ++tick) {
      const time = tick * step - zone;
      const x = this.x(time);
      this.add('line', {class: 'grid', x1: x, x2: x, y1: margin.top, y2: bottom + 3});
      if (x > margin.left + this.width - 30) continue;
      this.add('text', {x, 'y': bottom + 14, 'text-anchor': 'middle'}, moment(time).slice(first, end));
    }
  }

  /**
   * @param {Piece[]} pieces
   * @param {(watts: number) => number} y
   */
  drawBand(pieces, y) {
    const boxes = pieces.map((piece) => {
      if (piece.least_watts === null || piece.peak_watts === null) return '';
      const [left, right] = [this.x(piece.from).toFixed(1), this.x(piece.to).toFixed(1)];
      return `M${left} ${y(piece.peak_watts).toFixed(1)}H${right}V${y(piece.least_watts).toFixed(1)}H${left}Z`;
    });
    this.add('path', {class: 'band', d: boxes.join('')});
  }

  /**
   * @param {Picture['markers']} markers
   * @param {number} bottom
   */
  drawMarkers(markers, bottom) {
    let [drawnTo, writtenTo] = [-Infinity, -Infinity];
    for (const marker of [...markers].sort((a, b) => a.time - b.time)) {
      const x = this.x(marker.time);
      if (x < drawnTo + 3) continue;
      drawnTo = x;
      this.add('line', {class: 'marker', x1: x, x2: x, y1: 2, y2: bottom});
      if (x < writtenTo || !marker.label) continue;
      const label = this.add('text', {class: 'label', x: x + 3, y: 10}, marker.label.slice(0, 30));
      writtenTo = x + label.getBoundingClientRect().width + 8;
    }
  }
}
