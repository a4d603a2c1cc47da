// Figures, times and elements, as text. Nothing that the server sends is ever parsed as HTML.

const prefixes = ['n', '\u00b5', 'm', '', 'k', 'M', 'G', 'T', 'P'];
const aYear = 365 * 86400;

/**
 * As `report` chooses it: none from 1 to 9,999, and none for many seconds.
 * @param {number} value
 * @param {string} unit
 * @returns {{factor: number, unit: string}}
 */
export function prefixed(value, unit) {
  const size = Math.abs(value) * 1.000005;
  if (size === 0 || (size >= 1 && (size < 1e4 || unit === 's'))) return {factor: 1, unit};
  const thousands = Math.max(-3, Math.min(5, Math.floor(Math.log10(size) / 3)));
  return {factor: 1000 ** thousands, unit: prefixes[thousands + 3] + unit};
}

/**
 * With five digits, as `report` prints it.
 * @param {?number|undefined} value
 * @param {string} unit
 * @returns {string}
 */
export function amount(value, unit) {
  if (value === null || value === undefined || Number.isNaN(value)) return '\u2013';
  const shown = prefixed(value, unit);
  const scaled = value / shown.factor;
  const decimals = value === 0 ? 3 : 4 - Math.floor(Math.log10(Math.abs(scaled) * 1.000005));
  return `${scaled.toFixed(Math.max(0, Math.min(4, decimals)))} ${shown.unit}`;
}

/**
 * @param {number} number
 * @param {string} noun
 * @returns {string}
 */
export function count(number, noun) {
  return `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;
}

/**
 * Seconds to add to Unix time for the local time.
 * @param {number} time
 * @returns {number}
 */
export function zoneOffset(time) {
  return time < aYear ? 0 : -60 * new Date(time * 1000).getTimezoneOffset();
}

/**
 * Such as "2026-03-01 14:30:00.250", in local time. Seconds, for a log that is timed from 0.
 * @param {number} time
 * @returns {string}
 */
export function moment(time) {
  if (time < aYear) return `${Number(time.toFixed(3))} s`;
  return new Date(Math.round((time + zoneOffset(time)) * 1000)).toISOString().slice(0, 23).replace('T', ' ');
}

/**
 * To the microsecond and with its zone, as `--from` takes it.
 * @param {number} time
 * @returns {string}
 */
export function exactMoment(time) {
  if (time < aYear) return String(Number(time.toFixed(6)));
  const [whole, fraction] = time.toFixed(6).split('.');
  const offset = zoneOffset(time);
  const zone = offset === 0 ? 'Z' : (offset < 0 ? '-' : '+') + new Date(1000 * Math.abs(offset)).toISOString().slice(11, 16);
  return moment(Number(whole)).slice(0, 19).replace(' ', 'T') + `.${fraction}`.replace(/\.?(000)+$/, '') + zone;
}

/**
 * Unix seconds, or a date with any time and zone. NaN for anything else.
 * @param {string} text
 * @returns {number}
 */
export function parseMoment(text) {
  if (/^\s*\d+(\.\d*)?\s*$/.test(text)) return Number(text);
  const parts = /^\s*(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(\.\d+)?)? ?(Z|[+-]\d\d:\d\d)?\s*$/.exec(text);
  if (!parts) return NaN;
  const [, day, minute = '00:00', second = ':00', fraction = '0', zone = ''] = parts;
  return Date.parse(`${day}T${minute}${second}${zone}`) / 1000 + Number(fraction);
}

/**
 * @param {string} tag
 * @param {...(string|Node)} content
 * @returns {HTMLElement}
 */
export function element(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

/**
 * @template {Element} [T=HTMLElement]
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {T}
 */
export function find(parent, selector) {
  return /** @type {T} */ (parent.querySelector(selector));
}

/**
 * Replaces only the children that differ, so that the others keep the focus and any selection.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.childNodes[children.length].remove();
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {string} text
 * @returns {HTMLElement}
 */
export function setText(parent, selector, text) {
  const target = find(parent, selector);
  if (target.textContent !== text) target.textContent = text;
  return target;
}
