import {moment, prefixed, zoneOffset} from './text.js';

/** @typedef {import('./api.js').Span} Span */
/** @typedef {import('./api.js').Piece} Piece */
/** @typedef {import('./window.js').MeterWindow} MeterWindow */
/** @typedef {{colour: string, watts: (piece: Piece) => ?number}} Trace */

const right = 8;
const timeSteps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const heatLevels = 12;

/**
 * The least of 1, 2 or 5 times a power of ten that is at least `least`.
 * @param {number} least
 * @returns {number}
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
}

/**
 * From zero or below, up to a round number.
 * @param {(?number)[]} values
 * @returns {{low: number, high: number, step: number, label: (watts: number) => string}}
 */
function wattsScale(values) {
  let [low, high] = [0, 0];
  for (const watts of values) [low, high] = [Math.min(low, watts || 0), Math.max(high, watts || 0)];
  const step = roundStep((high - low || 1) / 4);
  high = Math.max(Math.ceil(high / step), 1) * step;
  const {factor, unit} = prefixed(Math.max(high, -low), 'W');
  return {low, high, step, label: (watts) => `${Number((watts / factor).toPrecision(4))} ${unit}`};
}

/**
 * Ever darker, so that it reads the same without colour.
 * @param {number} level
 * @returns {string}
 */
function heatColour(level) {
  const share = level / (heatLevels - 1);
  return `hsl(${55 + 175 * Math.sqrt(share)} ${75 - 15 * share}% ${84 - 62 * share}%)`;
}

/** Draws a window in an SVG element, from the top down. */
export class Plot {
  /** @param {SVGSVGElement} svg */
  constructor(svg) {
    this.svg = svg;
    this.span = {from: 0, to: 1};
    this.left = 58;
    this.width = 1;
    this.y = 0;
  }

  /**
   * @param {number} time
   * @returns {number}
   */
  x(time) {
    return this.left + this.width * Math.max(0, Math.min(1, (time - this.span.from) / (this.span.to - this.span.from)));
  }

  /**
   * @param {string} tag
   * @param {Record<string, string|number>} attributes
   * @param {string} [text]
   * @returns {SVGGraphicsElement}
   */
  add(tag, attributes, text = '') {
    const shape = /** @type {SVGGraphicsElement} */ (document.createElementNS(this.svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
    shape.textContent = text;
    return this.svg.appendChild(shape);
  }

  /**
   * Names tend to differ at their ends, so the middle goes if there is no room. The lists have them whole.
   * @param {string} name
   * @param {Record<string, string|number>} attributes
   * @param {number} room
   * @returns {SVGGraphicsElement}
   */
  addName(name, attributes, room) {
    const label = this.add('text', attributes, name);
    const letters = [...name];
    for (let kept = letters.length; label.getBBox().width > room && kept > 2;) {
      kept = Math.floor(Math.min(kept - 1, kept * room / label.getBBox().width));
      label.textContent = `${letters.slice(0, kept / 2).join('')}\u2026${letters.slice(letters.length - kept / 2).join('')}`;
    }
    return label;
  }

  /**
   * @param {MeterWindow} shown
   * @param {?(string[])} colours Of the lines. Without them they are a heat map.
   */
  draw(shown, colours) {
    const {lines, pieces} = shown.outline;
    this.span = shown.span;
    this.left = colours ? 58 : 76;
    this.width = Math.max(this.svg.getBoundingClientRect().width - this.left - right, 1);
    this.y = 2;
    this.svg.replaceChildren();
    this.drawLanes(shown);
    const hasTotal = shown.energy.joules !== null;
    if (hasTotal) this.drawCurves(shown, [{colour: 'var(--ink)', watts: (piece) => piece.mean_watts}], true);
    if (!colours) this.drawHeatMap(lines, pieces);
    if (colours && lines.length > 1) {
      this.drawCurves(shown, colours.map((colour, index) => ({colour, watts: (piece) => piece.watts[index]})), false);
    }
    this.drawTimeAxis();
    // So that it shrinks as a whole on paper.
    this.svg.setAttribute('viewBox', `0 0 ${this.left + this.width + right} ${this.y}`);
  }

  /**
   * A row holds the bars of one name, and those of others that are out of its way.
   * @param {MeterWindow} shown
   */
  drawLanes(shown) {
    const [mostRows, mostNames, rowHeight] = [6, 200, 19];
    /** @type {Map<string, Span[]>} */
    const lanes = new Map();
    const points = shown.markers.map((marker) => ({name: marker.label || '', from: marker.time, to: marker.time}));
    for (const bar of [...shown.sections, ...points]) {
      const bars = lanes.get(bar.name) || [];
      lanes.set(bar.name, bars);
      bars.push(bar);
    }
    /** @type {Span[][]} */
    const rows = [];
    let drawn = 0;
    for (const [name, bars] of [...lanes].slice(0, mostNames)) {
      const label = this.addName(name, {class: 'label'}, this.width - 8);
      const room = label.getBBox().width + 8;
      // A name begins in its bar and may reach beyond it. At the right edge it stands before a short one.
      const [start, edge] = [this.x(bars[0].from), this.left + this.width];
      const from = start + room > edge && start - room >= this.left ? start - room : Math.min(start, edge - room);
      const taken = {from, to: bars.reduce((end, bar) => Math.max(end, this.x(bar.to)), from + room)};
      const free = rows.findIndex((row) => row.every((other) => other.to <= taken.from + 1 || other.from >= taken.to - 1));
      label.remove();
      if (free < 0 && rows.length === mostRows) continue;
      const row = free < 0 ? rows.push([]) - 1 : free;
      rows[row].push(taken);
      const y = this.y + row * rowHeight;
      let reached = -1;
      for (const bar of bars) {
        if (this.x(bar.to) <= reached) continue;
        const width = Math.max(this.x(bar.to) - this.x(bar.from) - 1, 1.5);
        this.add('rect', {class: bar.from === bar.to ? 'point' : 'section', x: this.x(bar.from), y, width, height: 17});
        reached = this.x(bar.from) + width;
      }
      label.setAttribute('transform', `translate(${from + 4} ${y + 13})`);
      this.svg.append(label);
      ++drawn;
    }
    this.y += rows.length * rowHeight;
    if (drawn < lanes.size) this.add('text', {x: this.left, y: (this.y += 14) - 3}, `and ${lanes.size - drawn} more in the list`);
  }

  /**
   * @param {MeterWindow} shown
   * @param {Trace[]} traces
   * @param {boolean} hasBand Whether the least and the peak watts of each piece are shown.
   */
  drawCurves(shown, traces, hasBand) {
    const pieces = shown.outline.pieces;
    const [top, height] = [this.y + 10, 130];
    const scale = wattsScale(pieces.flatMap(
        (piece) => [...(hasBand ? [piece.least_watts, piece.peak_watts] : []), ...traces.map((trace) => trace.watts(piece))]));
    const y = (/** @type {number} */ watts) => (top + height * (scale.high - watts) / (scale.high - scale.low)).toFixed(1);
    for (let tick = Math.ceil(scale.low / scale.step); tick * scale.step <= scale.high * 1.001; ++tick) {
      const at = y(tick * scale.step);
      this.add('path', {class: 'grid', d: `M${this.left} ${at}h${this.width}`});
      this.add('text', {'class': 'watts', 'x': this.left - 6, 'y': at, 'dy': 4, 'text-anchor': 'end'},
          scale.label(tick * scale.step));
    }
    const gaps = shown.gaps.map(
        (gap) => `M${this.x(gap.from)} ${top}h${Math.max(this.x(gap.to) - this.x(gap.from), 2)}v${height}H${this.x(gap.from)}z`);
    if (gaps.length > 0) this.add('path', {class: 'gap', d: gaps.join('')});
    const band = pieces.map((piece) => !hasBand || piece.least_watts === null || piece.peak_watts === null ? '' :
      `M${this.x(piece.from)} ${y(piece.peak_watts)}H${this.x(piece.to)}V${y(piece.least_watts)}H${this.x(piece.from)}z`);
    this.add('path', {class: 'band', d: band.join('')});
    for (const trace of traces) {
      let path = '';
      let reached = NaN;
      for (const piece of pieces) {
        const watts = trace.watts(piece);
        if (watts === null) continue;
        // A value stands for its whole interval, so the trace is made of steps.
        path += piece.from === reached ? 'V' : `M${this.x(piece.from).toFixed(1)} `;
        path += `${y(watts)}H${this.x(piece.to).toFixed(1)}`;
        reached = piece.to;
      }
      this.add('path', {class: hasBand ? 'trace total' : 'trace', d: path, stroke: trace.colour});
    }
    this.y = top + height + 4;
  }

  /**
   * @param {string[]} lines
   * @param {Piece[]} pieces
   */
  drawHeatMap(lines, pieces) {
    const scale = wattsScale(pieces.flatMap((piece) => piece.watts));
    const step = Math.min(this.width - 60, 180) / heatLevels;
    this.y += 12;
    this.add('text', {'x': this.left - 6, 'y': this.y + 9, 'text-anchor': 'end'}, scale.label(scale.low));
    this.add('text', {x: this.left + step * heatLevels + 6, y: this.y + 9}, scale.label(scale.high));
    const paths = Array.from({length: heatLevels}, (_, level) => `M${this.left + level * step} ${this.y}h${step}v10h${-step}z`);
    this.y += 16;
    const row = Math.max(2, Math.min(13, Math.floor(520 / lines.length)));
    lines.forEach((name, index) => {
      const place = {'x': this.left - 6, 'y': this.y + 10, 'text-anchor': 'end'};
      if (index % Math.ceil(13 / row) === 0) this.addName(name, place, this.left - 8);
      for (const piece of pieces) {
        const watts = piece.watts[index];
        if (watts === null) continue;
        const level = Math.min(heatLevels - 1, Math.floor(heatLevels * (watts - scale.low) / (scale.high - scale.low)));
        const [from, to] = [Math.round(this.x(piece.from)), Math.round(this.x(piece.to))];
        if (to > from) paths[level] += `M${from} ${this.y}H${to}v${row}H${from}z`;
      }
      this.y += row;
    });
    paths.forEach((d, level) => this.add('path', {class: 'heat', d, fill: heatColour(level)}));
  }

  drawTimeAxis() {
    const least = (this.span.to - this.span.from) * 95 / this.width;
    const step = least < 1 ? Math.max(roundStep(least), 0.001) :
      timeSteps.find((seconds) => seconds >= least) || 86400 * roundStep(least / 86400);
    const [first, end] = step < 1 ? [11, 23] : step < 60 ? [11, 19] : step < 86400 ? [5, 16] : [0, 10];
    const zone = zoneOffset(this.span.from);
    for (let tick = Math.ceil((this.span.from + zone) / step); tick * step - zone <= this.span.to; ++tick) {
      const time = tick * step - zone;
      const text = moment(time).endsWith('s') ? moment(time) : moment(time).slice(first, end);
      this.add('path', {class: 'tick', d: `M${this.x(time)} ${this.y - 4}v5`});
      if (this.x(time) > this.left + this.width - 28) continue;
      this.add('text', {'x': this.x(time), 'y': this.y + 13, 'text-anchor': 'middle'}, text);
    }
    this.y += 18;
  }
}
