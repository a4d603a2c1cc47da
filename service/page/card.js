import {Plot} from './plot.js';
import {Pointer} from './pointer.js';
import {amount, count, element, exactMoment, fill, find, moment, setText} from './text.js';
import {fetchWindow, spanFor} from './window.js';

/** @typedef {import('./api.js').Meter} Meter */
/** @typedef {import('./api.js').Span} Span */
/** @typedef {import('./window.js').MeterWindow} MeterWindow */

// Okabe and Ito's, which readers with any common kind of colour blindness tell apart.
const lineColours = ['#0072b2', '#e69f00', '#009e73', '#cc79a7', '#56b4e9', '#d55e00', '#888'];
const mostListed = 200;
// The figures and the list of gaps say all that these do.
const saidOtherwise = ['short_coverage', 'estimated', 'frames_lost', 'sensor'];

/**
 * Neither rounds to all or to nothing.
 * @param {number} share
 * @returns {string}
 */
function percent(share) {
  return share >= 1 ? '100%' : share <= 0 ? '0%' : `${Math.max(0.1, Math.min(100 * share, 99.9)).toFixed(1)}%`;
}

/**
 * @param {...(string|Node)} cells
 * @returns {HTMLElement}
 */
function tableRow(...cells) {
  return element('tr', ...cells.map((cell) => element('td', cell)));
}

/**
 * A link to a window, or to the moments around one.
 * @param {string} text
 * @param {Span} span
 * @param {number} margin In seconds.
 * @returns {HTMLElement}
 */
function linkTo(text, span, margin) {
  const link = element('a', text);
  link.setAttribute('href', `#from=${Math.max(span.from - margin, 0).toFixed(6)}&to=${(span.to + margin).toFixed(6)}`);
  return link;
}

/** One meter's part of the page. It fetches at its own pace, so a slow meter holds up no other. */
export class Card {
  /** @param {(span: Span) => void} onZoom */
  constructor(onZoom) {
    /** @type {HTMLTemplateElement} */
    const template = find(document, '#card');
    this.root = find(document.importNode(template.content, true), 'section');
    this.plot = new Plot(find(this.root, 'svg'));
    this.pointer = new Pointer(this.plot, onZoom, () => this.showReadout());
    /** @type {?MeterWindow} */
    this.fetched = null;
    /** @type {?MeterWindow} It lags behind while something is selected. */
    this.shown = null;
    /** @type {?Meter} */
    this.meter = null;
    this.viewKey = '';
    this.shownKey = '';
    this.isFetching = false;
    this.failure = '';
    new ResizeObserver(() => this.root.clientWidth !== this.drawnWidth && this.drawPlot()).observe(this.root);
    this.drawnWidth = 0;
  }

  /**
   * @param {Meter} meter
   * @param {import('./window.js').View} view
   * @param {string} viewKey Another one means another view.
   */
  async update(meter, view, viewKey) {
    this.meter = meter;
    if (viewKey !== this.viewKey) [this.viewKey, this.fetched, this.isFetching] = [viewKey, null, false];
    else this.show();
    if (this.isFetching) return;
    this.isFetching = true;
    const span = spanFor(meter, view);
    let failure = span.to > span.from ? '' : 'The meter has no rows in this window yet.';
    const fetched = failure ? null : await fetchWindow(meter, span, this.fetched).catch((error) => {
      failure = `The figures cannot be fetched: ${error.message}`;
      return null;
    });
    if (viewKey !== this.viewKey) return;
    [this.fetched, this.failure, this.isFetching] = [fetched, failure, false];
    this.show();
  }

  show() {
    const selection = getSelection();
    const isSelected = selection !== null && !selection.isCollapsed && selection.containsNode(this.root, true);
    const isHeld = this.shown !== null && this.shownKey === this.viewKey && (isSelected || this.pointer.anchor !== null);
    const meter = /** @type {Meter} */ (this.meter);
    setText(this.root, '.state', meter.state).classList.toggle('flawed', !['streaming', 'recorded'].includes(meter.state));
    find(this.root, '.held').hidden = !isHeld || this.shown === this.fetched;
    if (isHeld) return;
    const isNew = this.shown !== this.fetched;
    [this.shown, this.shownKey] = [this.fetched, this.viewKey];
    this.showHealth(meter);
    this.showFigures(meter);
    this.showLines(meter);
    if (!isNew) return;
    this.showEvents();
    this.drawPlot();
  }

  /** @returns {?(string[])} */
  colours() {
    const lines = this.shown ? this.shown.outline.lines.length : 0;
    return lines <= lineColours.length ? lineColours.slice(0, lines) : null;
  }

  drawPlot() {
    this.drawnWidth = this.root.clientWidth;
    this.plot.svg.toggleAttribute('hidden', !this.shown);
    if (this.shown) this.plot.draw(this.shown, this.colours());
    this.pointer.draw();
    this.showReadout();
  }

  /** @param {Meter} meter */
  showHealth(meter) {
    setText(this.root, 'h2', meter.name);
    const {device = '', simulated = false} = meter.setup || {};
    const rate = meter.frames_per_second ? `, ${Number(meter.frames_per_second.toPrecision(3))} frames/s` : '';
    setText(this.root, '.about', `${simulated ? 'simulated ' : ''}${device && `${device} on `}${meter.port}${rate}`);
    const energy = this.shown && this.shown.energy;
    const problems = [
      this.failure,
      meter.error,
      this.shown && this.shown.firstRow && this.shown.span.from < this.shown.firstRow - 1 && energy && energy.coverage < 1 &&
        `There are rows only from ${moment(this.shown.firstRow).slice(0, 19)} on, so the time before has no energy.`,
      meter.store && meter.store.error && `Rows are not being stored: ${meter.store.error}`,
      ...meter.warnings,
      ...energy ? energy.warnings.filter((_, index) => !saidOtherwise.includes(energy.warning_codes[index])) : [],
    ];
    fill(find(this.root, '.problems'), problems.filter(Boolean).map((text) => element('li', String(text))));
    if (meter.state === 'recorded') return;
    const since = meter.first_row ? ` from ${moment(meter.first_row).slice(0, 19)} on` : '';
    setText(this.root, '.health', `Since the daemon started: ${count(meter.frames, 'frame')}, ` +
      `${(meter.frames_lost + meter.rows_dropped).toLocaleString('en')} lost, ${count(meter.gaps, 'gap')}, ` +
      `${count(meter.reconnects, 'reconnection')}. ` +
      `${meter.store ? `The store has ${amount(meter.store.bytes, 'B')}` : 'With no store, memory has the rows'}${since}.`);
  }

  /**
   * An outage gets its event only when it ends.
   * @param {Meter} meter
   * @returns {string}
   */
  framesLost(meter) {
    if (!this.shown) return amount(null, '');
    const {span, energy} = this.shown;
    const silence = meter.state === 'streaming' || !meter.last_row ? 0 : span.to - Math.max(span.from, meter.last_row);
    const more = Math.floor(Math.max(silence, 0) / (energy.period_seconds || Infinity));
    const lost = (energy.frames_lost + more).toLocaleString('en');
    return more > 0 ? `about ${lost} so far` : lost;
  }

  /** @param {Meter} meter */
  showFigures(meter) {
    const energy = this.shown && this.shown.energy;
    const inside = (energy ? energy.lines : []).filter((line) => line.inside).map((line) => line.name);
    const watts = meter.lines.filter((line) => line.watts !== null && !inside.includes(line.name)).map((line) => line.watts || 0);
    const hasTotal = energy !== null && energy.joules !== null;
    setText(this.root, '.now', amount(hasTotal && watts.length > 0 ? watts.reduce((sum, any) => sum + any) : null, 'W'));
    setText(this.root, '.joules', amount(energy && energy.mean_watts !== null ? energy.joules : null, 'J'));
    setText(this.root, '.mean', amount(energy && energy.mean_watts, 'W'));
    setText(this.root, '.peak', amount(energy && energy.peak_watts, 'W'));
    const estimated = energy && energy.estimated > 0 ? `, ${percent(energy.estimated)} estimated` : '';
    setText(this.root, '.coverage', energy ? percent(energy.coverage) + estimated : amount(null, ''))
        .classList.toggle('flawed', energy !== null && energy.coverage < 1);
    const lost = this.framesLost(meter);
    setText(this.root, '.lost', lost).classList.toggle('flawed', /[1-9]/.test(lost));
    const span = this.shown && this.shown.span;
    fill(find(this.root, '.window'), !span ? [] : [
      element('span', `--from ${exactMoment(span.from)}`), new Text(' '), element('span', `--to ${exactMoment(span.to)}`)]);
    setText(this.root, '.length', span ? `These figures are of ${amount(span.to - span.from, 's')}:` : '');
  }

  /** @param {Meter} meter */
  showLines(meter) {
    const colours = this.colours();
    /** @type {{name: string, joules?: number, mean_watts?: ?number, inside?: string}[]} */
    const lines = this.shown ? this.shown.energy.lines : meter.lines;
    fill(find(this.root, '.lines tbody'), lines.map((line, index) => {
      const live = meter.lines.find((any) => any.name === line.name);
      const name = element('span', line.name + (line.inside ? ` (in ${line.inside})` : ''));
      if (colours && colours.length > 1) name.style.borderLeft = `10px solid ${colours[index]}`;
      const joules = line.mean_watts === null ? null : line.joules;
      return tableRow(name, amount(joules, 'J'), amount(line.mean_watts, 'W'), amount(live && live.watts, 'W'));
    }));
  }

  showEvents() {
    find(this.root, '.events').hidden = true;
    if (!this.shown) return;
    const {sections, markers, gaps, span} = this.shown;
    const margin = (span.to - span.from) / 50;
    /** @type {{from: number, row: () => HTMLElement}[]} */
    const all = [
      ...sections.map((any) => ({from: any.from, row: () => tableRow(
          linkTo(any.name, {from: any.from, to: any.to === Infinity ? span.to : any.to}, 0), 'section', moment(any.from),
          any.to === Infinity ? 'goes on' : amount(any.to - any.from, 's'))})),
      ...markers.map((any) => ({from: any.time, row: () => tableRow(
          linkTo(any.label || '\u2013', {from: any.time, to: any.time}, margin), 'marker', moment(any.time), '')})),
      ...gaps.map((any) => ({from: any.from, row: () => tableRow(
          linkTo(any.frames > 0 ? `${count(any.frames, 'frame')} lost` : 'no rows', any, margin), 'gap', moment(any.from),
          amount(any.to - any.from, 's'))})),
    ].sort((a, b) => a.from - b.from);
    find(this.root, '.events').hidden = all.length === 0;
    setText(this.root, '.events summary', `${count(sections.length, 'section')}, ${count(markers.length, 'marker')} and ` +
      `${count(gaps.length, 'gap')}${all.length > mostListed ? `; zoom in for more than the first ${mostListed}` : ''}`);
    fill(find(this.root, '.events tbody'), all.slice(0, mostListed).map((any) => any.row()));
  }

  showReadout() {
    const time = this.pointer.time;
    if (time === null || !this.shown) {
      setText(this.root, '.readout', 'Point, tap or use the arrow keys for a value. Drag to zoom. ' +
        'The band reaches from the least to the peak watts, and red is a gap.');
      return;
    }
    const {lines, pieces} = this.shown.outline;
    const piece = pieces.find((any) => any.from <= time && time <= any.to);
    const range = piece && piece.least_watts !== piece.peak_watts ?
      ` (${amount(piece.least_watts, 'W')} to ${amount(piece.peak_watts, 'W')})` : '';
    const parts = piece && lines.length > 1 ? lines.map((name, index) => `; ${name} ${amount(piece.watts[index], 'W')}`) : [];
    const figures = piece ? amount(piece.mean_watts, 'W') + range + parts.join('') : 'no data';
    setText(this.root, '.readout', `${moment(time)}: ${figures}`);
  }
}
