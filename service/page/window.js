import {getEnergy, getEvents, getOutline} from './api.js';

/** @typedef {import('./api.js').Meter} Meter */
/** @typedef {import('./api.js').MeterEvent} MeterEvent */
/** @typedef {import('./api.js').Span} Span */
/** @typedef {Span & {isLive: boolean}} View */
/** @typedef {Span & {name: string}} Section `to` is infinite while it is open. */
/** @typedef {Span & {frames: number}} Gap */

/**
 * All that is known of one meter in one window. The figures are of exactly its span.
 * @typedef {object} MeterWindow
 * @property {Span} span
 * @property {import('./api.js').Energy} energy
 * @property {import('./api.js').Outline} outline
 * @property {{time: number, openSections: MeterEvent[]}} anchor Events are asked for from then on.
 * @property {Section[]} sections
 * @property {MeterEvent[]} markers
 * @property {Gap[]} gaps
 * @property {?number} firstRow
 */

const pointsInView = 800;

/**
 * A meter that streams has rows only up to its last one. So its window ends there, and never waits for more.
 * @param {Meter} meter
 * @param {View} view
 * @returns {Span}
 */
export function spanFor(meter, view) {
  const newest = meter.state === 'streaming' && meter.last_row ? meter.last_row : Infinity;
  if (!view.isLive) return {from: view.from, to: Math.min(view.to, newest)};
  const to = Math.floor(1000 * Math.min(view.to, newest)) / 1000;
  return {from: to - Math.round(view.to - view.from), to};
}

/**
 * @param {MeterEvent[]} edges
 * @returns {Section[]}
 */
function pairSections(edges) {
  /** @type {Section[]} */
  const sections = [];
  /** @type {Section[]} */
  const open = [];
  for (const edge of edges.sort((a, b) => a.time - b.time)) {
    if (edge.edge === 'begin') {
      open.unshift(sections[sections.push({name: edge.label || '', from: edge.time, to: Infinity}) - 1]);
      continue;
    }
    const index = open.findIndex((section) => !edge.label || section.name === edge.label);
    if (index >= 0) open.splice(index, 1)[0].to = edge.time;
  }
  return sections;
}

/**
 * Those that events tell of, and all other time between the first row and the window's end that has no piece.
 * @param {MeterEvent[]} events
 * @param {Span[]} pieces
 * @param {Span} span
 * @returns {Gap[]}
 */
function findGaps(events, pieces, span) {
  const all = events.filter((event) => event.type === 'gap' || event.type === 'reconnect').map((event) => {
    const from = event.time - (event.type === 'reconnect' ? event.seconds || 0 : 0);
    return {from, to: from + (event.seconds || 0), frames: event.frames_lost || 0};
  });
  let reached = span.from;
  for (const piece of [...pieces, {from: span.to, to: span.to}]) {
    if (piece.from - reached > 1e-3) all.push({from: reached, to: piece.from, frames: 0});
    reached = Math.max(reached, piece.to);
  }
  /** @type {Gap[]} */
  const gaps = [];
  for (const gap of all.filter((any) => any.to >= span.from && any.from <= span.to).sort((a, b) => a.from - b.from)) {
    const last = gaps[gaps.length - 1];
    if (last && gap.from <= last.to) [last.to, last.frames] = [Math.max(last.to, gap.to), last.frames + gap.frames];
    else gaps.push(gap);
  }
  return gaps;
}

/**
 * Of a window that moves, only the last rows are asked for again, which keeps the daemon out of what it measures.
 * @param {Meter} meter
 * @param {Span} span
 * @param {?MeterWindow} before Of the same view.
 * @returns {Promise<MeterWindow>}
 */
export async function fetchWindow(meter, span, before) {
  const grain = (span.to - span.from) / pointsInView;
  const firstRow = meter.first_row || 0;
  if (before && firstRow > span.from && firstRow !== before.firstRow) return fetchWindow(meter, span, null);
  const isYoung = span.to - Math.max(span.from, firstRow) < 100 * grain;
  if (before && span.to <= before.span.to + (isYoung || span.from === before.span.from ? 0 : grain)) return before;

  const kept = before ? before.outline.pieces.slice(0, -1).filter((piece) => piece.to > span.from) : [];
  const rest = {from: kept.length > 0 ? kept[kept.length - 1].to : span.from, to: span.to};
  // Looking back for open sections costs the daemon more, so that is done once a minute.
  const anchor = before && span.from - before.anchor.time < 60 ? before.anchor : null;
  const [energy, outline, events] = await Promise.all([
    getEnergy(meter.name, span),
    getOutline(meter.name, rest, Math.min((rest.to - rest.from) / grain, pointsInView)),
    getEvents(meter.name, {from: anchor ? anchor.time : span.from, to: span.to}, !anchor),
  ]);
  const lines = energy.lines.map((line) => line.name);
  if (before && kept.length > 0 && !lines.every((name, index) => name === before.outline.lines[index])) {
    return fetchWindow(meter, span, null);
  }
  const places = lines.map((name) => outline.lines.indexOf(name));
  const pieces = outline.pieces.map((piece) => ({...piece, watts: places.map((place) => place < 0 ? null : piece.watts[place])}));
  const markers = events.filter((event) => event.type === 'marker');
  const edges = [...(anchor ? anchor.openSections : []), ...markers.filter((marker) => marker.edge)];
  return {
    span,
    energy,
    outline: {lines, pieces: [...kept, ...pieces]},
    anchor: anchor || {time: span.from, openSections: edges.filter((edge) => edge.time < span.from)},
    sections: pairSections(edges).filter((section) => section.to > span.from && section.from < span.to),
    markers: markers.filter((marker) => !marker.edge && marker.time >= span.from),
    gaps: findGaps(events, [...kept, ...pieces], {from: Math.max(span.from, Math.min(firstRow, span.to)), to: span.to}),
    firstRow,
  };
}
