// The daemon's HTTP interface, as far as the page uses it.

/** @typedef {{from: number, to: number}} Span */
/** @typedef {Span & {least_watts: ?number, peak_watts: ?number, watts: (?number)[]}} Piece */
/** @typedef {{lines: string[], pieces: Piece[]}} Outline */
/** @typedef {{type: string, time: number, seconds?: number, label?: string, edge?: string}} MeterEvent */

/**
 * @typedef {object} Energy
 * @property {number} joules
 * @property {?number} mean_watts
 * @property {number} coverage
 * @property {number} estimated
 * @property {number} frames_lost
 * @property {number} clipped
 * @property {{name: string, joules: number, mean_watts: ?number}[]} lines
 */

/**
 * @typedef {object} Meter
 * @property {string} name
 * @property {string} state
 * @property {?string} error
 * @property {string} port
 * @property {?number} first_row
 * @property {?number} last_row
 * @property {?number} frames_per_second
 * @property {{name: string, watts: ?number}[]} lines
 * @property {number} frames
 * @property {number} frames_lost
 * @property {number} rows_dropped
 * @property {number} gaps
 * @property {number} reconnects
 * @property {number} clipped
 * @property {string[]} warnings
 * @property {?{bytes: number, error: ?string}} store
 * @property {?{device: string}} setup
 */

/** @typedef {{host: string, time: number, meters: Meter[], sinks: {kind: string, error: ?string}[]}} Site */

export class NeedsToken extends Error {}

/**
 * @param {string} route
 * @returns {Promise<Response>}
 */
async function get(route) {
  const token = sessionStorage.getItem('token');
  const abort = new AbortController();
  setTimeout(() => abort.abort(), 30000);
  const response = await fetch(`api/v1/${route}`, {
    headers: token ? {Authorization: `Bearer ${token.replace(/[^!-~]/g, '?')}`} : {},
    signal: abort.signal,
  });
  if (response.status === 401) throw new NeedsToken();
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/**
 * @param {string} meter
 * @param {string} route
 * @param {Span} span
 * @returns {string}
 */
function about(meter, route, span) {
  return `meters/${encodeURIComponent(meter)}/${route}?from=${span.from.toFixed(6)}&to=${span.to.toFixed(6)}`;
}

/** @returns {Promise<Site>} */
export async function getSite() {
  return (await get('meters')).json();
}

/**
 * @param {string} meter
 * @param {Span} span
 * @returns {Promise<Energy>}
 */
export async function getEnergy(meter, span) {
  return (await get(about(meter, 'energy', span))).json();
}

/**
 * @param {string} meter
 * @param {Span} span
 * @param {number} points
 * @returns {Promise<Outline>}
 */
export async function getOutline(meter, span, points) {
  return (await get(`${about(meter, 'outline', span)}&points=${Math.ceil(points)}`)).json();
}

/**
 * @param {string} meter
 * @param {Span} span
 * @returns {Promise<MeterEvent[]>}
 */
export async function getEvents(meter, span) {
  const text = await (await get(about(meter, 'events', span))).text();
  return text.split('\n').filter(Boolean).map((line) => JSON.parse(line));
}
