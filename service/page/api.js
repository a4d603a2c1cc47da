// The HTTP interface of the daemon and of `view`, as far as the page uses it.

/** @typedef {{from: number, to: number}} Span */
/** @typedef {Span & {mean_watts: ?number, least_watts: ?number, peak_watts: ?number, watts: (?number)[]}} Piece */
/** @typedef {{lines: string[], pieces: Piece[]}} Outline */
/** @typedef {{type: string, time: number, seconds?: number, frames_lost?: number, label?: string, edge?: string}} MeterEvent */

/**
 * @typedef {object} Energy
 * @property {?number} joules Null if the lines may overlap.
 * @property {?number} mean_watts
 * @property {?number} peak_watts
 * @property {number} coverage
 * @property {number} estimated
 * @property {number} frames_lost
 * @property {number} [period_seconds]
 * @property {{name: string, joules: number, mean_watts: ?number, inside?: string}[]} lines
 * @property {string[]} warnings
 * @property {string[]} warning_codes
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
 * @property {string[]} warnings
 * @property {?{bytes: number, error: ?string}} store
 * @property {?{device?: string, simulated?: boolean}} setup
 */

/**
 * @typedef {object} Site
 * @property {string} host
 * @property {number} time
 * @property {Meter[]} meters
 * @property {{kind: string, error: ?string}[]} sinks
 * @property {Span} [log] Only from `view`, as are the warnings.
 * @property {string[]} [warnings]
 */

export class NeedsToken extends Error {}

// A browser opens six connections, and the question whether the daemon lives must always find one.
let freeTurns = 4;
/** @type {(() => void)[]} */
const waiting = [];

/**
 * @param {string} route
 * @param {number} patience In seconds.
 * @returns {Promise<string>}
 */
async function get(route, patience) {
  const token = sessionStorage.getItem('token');
  const abort = new AbortController();
  setTimeout(() => abort.abort(), 1000 * patience);
  const response = await fetch(`api/v1/${route}`, {
    headers: token ? {Authorization: `Bearer ${token.replace(/[^!-~]/g, '?')}`} : {},
    signal: abort.signal,
  });
  if (response.status === 401) throw new NeedsToken();
  if (!response.ok) throw new Error((await response.json()).error);
  return response.text();
}

/**
 * @param {string} meter
 * @param {string} route
 * @param {Span} span
 * @param {string} [more] Further parameters.
 * @returns {Promise<string>}
 */
async function getAbout(meter, route, span, more = '') {
  if (freeTurns-- <= 0) await new Promise((resolve) => waiting.push(() => resolve(undefined)));
  try {
    const query = `from=${span.from.toFixed(6)}&to=${span.to.toFixed(6)}${more}`;
    return await get(`meters/${encodeURIComponent(meter)}/${route}?${query}`, 60);
  } finally {
    ++freeTurns;
    for (const next of waiting.splice(0, 1)) next();
  }
}

/** @returns {Promise<Site>} */
export async function getSite() {
  return JSON.parse(await get('meters', 2.5));
}

/**
 * @param {string} meter
 * @param {Span} span
 * @returns {Promise<Energy>}
 */
export async function getEnergy(meter, span) {
  return JSON.parse(await getAbout(meter, 'energy', span));
}

/**
 * @param {string} meter
 * @param {Span} span
 * @param {number} points
 * @returns {Promise<Outline>}
 */
export async function getOutline(meter, span, points) {
  return JSON.parse(await getAbout(meter, 'outline', span, `&points=${Math.ceil(points)}`));
}

/**
 * @param {string} meter
 * @param {Span} span
 * @param {boolean} withOpenSections Whether to add the beginnings of those that are open at its start.
 * @returns {Promise<MeterEvent[]>}
 */
export async function getEvents(meter, span, withOpenSections) {
  const text = await getAbout(meter, 'events', span, withOpenSections ? '&sections=open' : '');
  return text.split('\n').filter(Boolean).map((line) => JSON.parse(line));
}
