import {getEnergy, getEvents, getOutline} from './api.js';
import {Plot} from './plot.js';
import {amount, count, element, find, moment} from './text.js';

/** @typedef {import('./api.js').Meter} Meter */
/** @typedef {import('./api.js').Piece} Piece */
/** @typedef {import('./api.js').Span} Span */

const pointsInView = 800;

/**
 * Steps of the golden angle keep neighbours apart, however many lines there are.
 * @param {number} index
 * @returns {string}
 */
function colourOf(index) {
  return `hsl(${(210 + 137.5 * index) % 360} 65% ${index % 2 ? 55 : 42}%)`;
}

/**
 * Null if any is missing.
 * @param {(?number)[]} values
 * @returns {?number}
 */
function sumOf(values) {
  return values.length === 0 || values.includes(null) ? null : values.reduce((sum, value) => (sum || 0) + (value || 0));
}

/** One meter's part of the page. */
export class Card {
  /** @param {(span: Span) => void} onZoom */
  constructor(onZoom) {
    /** @type {HTMLTemplateElement} */
    const template = find(document, '#card');
    this.root = find(document.importNode(template.content, true), 'section');
    this.total = new Plot(find(this.root, 'svg.total'), onZoom, (time) => this.showReadout(time));
    this.lines = new Plot(find(this.root, 'svg.lines'), onZoom, (time) => this.showReadout(time));
    /** @type {import('./api.js').Outline} */
    this.outline = {lines: [], pieces: []};
    /** @type {?import('./api.js').Energy} */
    this.energy = null;
    /** @type {import('./api.js').MeterEvent[]} */
    this.events = [];
    /** @type {?Span} What of the view has been fetched. */
    this.fetched = null;
    this.showReadout(null);
  }

  forget() {
    [this.outline, this.energy, this.events, this.fetched] = [{lines: [], pieces: []}, null, [], null];
  }

  /**
   * Fetches what is new in the window. Only the last rows are asked for again, which keeps the daemon out of what it measures.
   * @param {Meter} meter
   * @param {Span} view
   * @param {number} now
   * @param {boolean} isNewView
   */
  async fetch(meter, view, now, isNewView) {
    const span = {
      from: Math.max(view.from, meter.first_row || Infinity),
      to: Math.min(view.to, meter.state === 'streaming' ? meter.last_row || 0 : now),
    };
    const grain = (view.to - view.from) / pointsInView;
    if (span.to - span.from < 1e-5) {
      this.forget();
      return;
    }
    const isEager = span.to === view.to || span.to - span.from < 100 * grain;
    if (!isNewView && this.fetched && span.to <= this.fetched.to + (isEager ? 0 : grain)) return;

    const kept = isNewView ? [] : this.outline.pieces.slice(0, -1).filter((piece) => piece.to > view.from);
    const rest = {from: kept.length > 0 ? kept[kept.length - 1].to : span.from, to: span.to};
    const [outline, energy, events] = await Promise.all([
      getOutline(meter.name, rest, Math.min((rest.to - rest.from) / grain, pointsInView)),
      getEnergy(meter.name, span),
      getEvents(meter.name, {from: span.from, to: Math.min(view.to, now)}),
    ]);
    if (kept.length > 0 && JSON.stringify(outline.lines) !== JSON.stringify(this.outline.lines)) {
      await this.fetch(meter, view, now, true);
      return;
    }
    this.outline = {lines: outline.lines, pieces: [...kept, ...outline.pieces]};
    [this.energy, this.events, this.fetched] = [energy, events, span];
  }

  /**
   * @param {Meter} meter
   * @param {Span} view
   */
  show(meter, view) {
    this.showHealth(meter);
    this.showFigures(meter);
    const pieces = this.outline.pieces;
    const markers = this.events.filter((event) => event.type === 'marker' && event.time >= view.from).map(
        (event) => ({time: event.time, label: event.edge === 'end' ? '' : event.label || ''}));
    const common = {span: view, pieces, gaps: this.gaps().filter((gap) => gap.to > view.from)};
    this.total.draw({...common, traces: [{colour: 'none', watts: (piece) => sumOf(piece.watts)}], hasBand: true, markers});
    this.lines.svg.toggleAttribute('hidden', this.outline.lines.length < 2);
    const traces = this.outline.lines.map(
        (_, index) => ({colour: colourOf(index), watts: (/** @type {Piece} */ piece) => piece.watts[index]}));
    this.lines.draw({...common, traces, hasBand: false, markers: []});
  }

  /** @returns {Span[]} Those that events tell of, and an outage that has not ended. */
  gaps() {
    const gaps = this.events.filter((event) => event.type === 'gap' || event.type === 'reconnect').map((event) => {
      const from = event.time - (event.type === 'reconnect' ? event.seconds || 0 : 0);
      return {from, to: from + (event.seconds || 0)};
    });
    const last = this.outline.pieces[this.outline.pieces.length - 1];
    const end = last ? last.to : this.fetched && this.fetched.from;
    if (this.fetched && end && this.fetched.to - end > 1e-3 && !gaps.some((gap) => gap.to > end + 1e-3)) {
      gaps.push({from: end, to: this.fetched.to});
    }
    return gaps;
  }

  /** @param {Meter} meter */
  showHealth(meter) {
    this.set('h2', meter.name);
    this.set('.state', meter.state).classList.toggle('streaming', meter.state === 'streaming');
    const rate = meter.frames_per_second ? `, ${Number(meter.frames_per_second.toPrecision(3))} frames/s` : '';
    this.set('.about', `${meter.setup ? `${meter.setup.device} on ` : ''}${meter.port}${rate}`);
    const problems = [
      meter.error,
      meter.store && meter.store.error && `Rows are not being stored: ${meter.store.error}`,
      this.energy && this.energy.clipped > 0 && `${count(this.energy.clipped, 'clipped reading')} in view`,
      ...meter.warnings,
    ];
    find(this.root, '.problems').replaceChildren(...problems.filter(Boolean).map((text) => element('li', String(text))));
    const since = meter.first_row ? ` from ${moment(meter.first_row).slice(0, 19)} on` : '';
    this.set('.health', `Since the daemon started: ${count(meter.frames, 'frame')}, ` +
      `${(meter.frames_lost + meter.rows_dropped).toLocaleString('en')} lost, ${count(meter.gaps, 'gap')}, ` +
      `${count(meter.reconnects, 'reconnection')}. ` +
      `${meter.store ? `The store has ${amount(meter.store.bytes, 'B')}` : 'With no store, memory has the rows'}${since}.`);
  }

  /** @param {Meter} meter */
  showFigures(meter) {
    const energy = this.energy;
    this.set('.now', amount(sumOf(meter.lines.map((line) => line.watts)), 'W'));
    this.set('.joules', amount(energy && energy.joules, 'J'));
    this.set('.mean', amount(energy && energy.mean_watts, 'W'));
    const isWhole = !energy || energy.coverage >= 1;
    const coverage = energy && (isWhole ? '100%' : `${Math.min(100 * energy.coverage, 99.9).toFixed(1)}%`);
    const estimated = energy && energy.estimated > 0 ? `, ${Math.max(100 * energy.estimated, 0.1).toFixed(1)}% estimated` : '';
    this.set('.coverage', coverage ? coverage + estimated : amount(null, '')).classList.toggle('flawed', !isWhole);
    this.set('.lost', energy ? energy.frames_lost.toLocaleString('en') : amount(null, ''))
        .classList.toggle('flawed', energy !== null && energy.frames_lost > 0);

    const names = energy ? energy.lines.map((line) => line.name) : meter.lines.map((line) => line.name);
    find(this.root, 'tbody').replaceChildren(...names.map((name, index) => {
      const live = meter.lines.find((line) => line.name === name);
      const sums = energy && energy.lines[index];
      const swatch = element('i');
      swatch.style.background = colourOf(this.outline.lines.indexOf(name));
      swatch.hidden = this.outline.lines.length < 2;
      const figures = [amount(live && live.watts, 'W'), amount(sums && sums.mean_watts, 'W'), amount(sums && sums.joules, 'J')];
      return element('tr', element('td', swatch, name), ...figures.map((text) => element('td', text)));
    }));
  }

  /** @param {?number} time */
  showReadout(time) {
    const piece = time === null ? undefined : this.outline.pieces.find((any) => any.from <= time && time <= any.to);
    const figures = piece ?
      `${amount(sumOf(piece.watts), 'W')}, from ${amount(piece.least_watts, 'W')} to ${amount(piece.peak_watts, 'W')}` :
      'no data';
    const hint = 'Drag across a plot to zoom. The band reaches from the least to the peak watts; red is a gap.';
    this.set('.readout', time === null ? hint : `${moment(time)}: ${figures}`);
  }

  /**
   * @param {string} selector
   * @param {string} text
   * @returns {HTMLElement}
   */
  set(selector, text) {
    const target = find(this.root, selector);
    if (target.textContent !== text) target.textContent = text;
    return target;
  }
}
