// Figures and elements, as text. Nothing that the daemon sends is ever parsed as HTML.

/**
 * With four digits and a prefix such as k.
 * @param {?number|undefined} value
 * @param {string} unit
 * @returns {string}
 */
export function amount(value, unit) {
  if (value === null || value === undefined || Number.isNaN(value)) return '\u2013';
  const step = Math.max(0, Math.min(4, Math.floor(Math.log10(Math.abs(value) / 0.99995) / 3)));
  const scaled = value / 1000 ** step;
  return `${Math.abs(scaled) < 1 ? scaled.toFixed(3) : scaled.toPrecision(4)} ${['', 'k', 'M', 'G', 'T'][step]}${unit}`;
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
  return -60 * new Date(time * 1000).getTimezoneOffset();
}

/**
 * Such as "2026-03-01 14:30:00.250", in local time.
 * @param {number} time
 * @returns {string}
 */
export function moment(time) {
  return new Date(Math.round((time + zoneOffset(time)) * 1000)).toISOString().slice(0, 23).replace('T', ' ');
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
