import {NeedsToken, getSite} from './api.js';
import {Card} from './card.js';
import {element, exactMoment, fill, find, moment, parseMoment, setText} from './text.js';

/** @typedef {import('./api.js').Span} Span */
/** @typedef {import('./window.js').View} View */

const shortestView = 0.005;
const longestView = 399 * 86400;

/** @type {Map<string, Card>} */
const cards = new Map();
/** @type {HTMLInputElement[]} */
const typed = [find(document, '#from'), find(document, '#to')];
let now = Date.now() / 1000;
/** @type {Span|undefined} With `powermeter view`. */
let log;
/** @type {?string} */
let shownHash = null;
let wake = () => {};

/**
 * The window is kept in the address, so that it can be shared, and Back undoes a zoom.
 * @returns {View}
 */
function currentView() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [from, to, last] = ['from', 'to', 'last'].map((key) => parseFloat(asked.get(key) || ''));
  const isPinned = from >= 0 && to > from && to < 1e10 && (log || to - from <= longestView);
  if (isPinned) return {from, to: log ? to : Math.min(to, now), isLive: false};
  if (log) return {from: Math.max(log.from, 0), to: log.to, isLive: false};
  return {from: now - (last >= 1 && last <= longestView ? last : 60), to: now, isLive: true};
}

/** @param {number} seconds */
function goLive(seconds) {
  location.hash = `last=${Math.round(Math.max(1, Math.min(seconds, longestView)))}`;
}

/** @param {Span} span */
function pin(span) {
  location.hash = `from=${Number(Math.max(span.from, 0).toFixed(6))}&to=${Number(span.to.toFixed(6))}`;
}

/**
 * To whole milliseconds, and within the log.
 * @param {Span} span
 */
function goTo(span) {
  const length = Math.max(shortestView, Math.min(span.to - span.from, log ? log.to - log.from : longestView));
  const to = log ? Math.max(log.from + length, Math.min(span.to, log.to)) : span.to;
  if (log && length >= log.to - log.from) location.hash = '';
  else if (!log && to > now) goLive(length);
  else pin({from: Math.ceil(1000 * (to - length) - 1e-3) / 1000, to: Math.floor(1000 * to + 1e-3) / 1000});
}

/**
 * @param {number} from In lengths of the view, from its start.
 * @param {number} to
 */
function move(from, to) {
  const view = currentView();
  const length = view.to - view.from;
  if (view.isLive && from + to === 1) goLive(length * (to - from));
  else goTo({from: view.from + from * length, to: view.from + to * length});
}

/** An empty field keeps that end of what is shown. */
function pinTyped() {
  const [first] = cards.values();
  const shown = first && first.shown ? first.shown.span : currentView();
  const [from, to] = [shown.from, shown.to].map((time, end) => typed[end].value.trim() ? parseMoment(typed[end].value) : time);
  const mistake = Number.isNaN(from + to) ? 'Write a time as 2026-03-01 14:30, with any seconds and zone, or as Unix seconds.' :
    to <= from ? 'The window must end after it begins.' :
    !log && to - from > longestView ? 'A window has at most 399 days.' : '';
  setText(document, '#mistake', mistake);
  if (!mistake) pin({from, to});
}

/** @param {string[]} texts */
function showAlerts(texts) {
  fill(find(document, '#alerts'), texts.map((text) => element('p', text)));
}

/** @param {View} view */
function showView(view) {
  if (shownHash !== location.hash) {
    [view.from, view.to].forEach((time, end) => typed[end].value = view.isLive ? '' : exactMoment(time));
  }
  shownHash = location.hash;
  for (const button of document.querySelectorAll('[data-seconds]')) {
    const isChosen = view.isLive && Number(button.getAttribute('data-seconds')) === Math.round(view.to - view.from);
    button.setAttribute('aria-pressed', String(isChosen));
  }
  find(document, '#live').setAttribute('aria-pressed', String(view.isLive));
}

async function refresh() {
  const site = await getSite();
  [now, log] = [site.time, site.log];
  document.title = `${site.host} \u2013 powermeter`;
  document.body.classList.toggle('log', Boolean(log));
  setText(document, '#host', site.host);
  for (const [name, card] of cards) {
    if (site.meters.some((meter) => meter.name === name)) continue;
    card.root.remove();
    cards.delete(name);
  }
  const view = currentView();
  for (const meter of site.meters) {
    const card = cards.get(meter.name) || new Card(goTo);
    if (!cards.has(meter.name)) find(document, '#meters').append(card.root);
    cards.set(meter.name, card);
    card.update(meter, view, `#${location.hash}`);
  }
  showView(view);
  showAlerts([
    ...site.sinks.filter((sink) => sink.error).map((sink) => `Points for ${sink.kind} are waiting: ${sink.error}`),
    ...site.warnings || [],
  ]);
}

async function keepRefreshing() {
  for (;;) {
    const hash = location.hash;
    let failure = null;
    if (!document.hidden) await refresh().catch((error) => failure = error);
    const needsToken = /** @type {unknown} */ (failure) instanceof NeedsToken;
    find(document, '#login').hidden = !needsToken;
    find(document, '#meters').classList.toggle('stale', failure !== null);
    if (needsToken) showAlerts(sessionStorage.getItem('token') ? ['That is not the token.'] : []);
    else if (failure && log) showAlerts(['`powermeter view` does not answer. Start it again to go on.']);
    else if (failure) showAlerts([`The daemon does not answer. What is shown is from ${moment(now).slice(0, 19)}.`]);
    for (const card of failure ? cards.values() : []) setText(card.root, '.state', 'unknown').classList.add('flawed');
    if (hash !== location.hash) continue;
    await new Promise((resolve) => {
      const timer = needsToken ? undefined : setTimeout(resolve, 1000);
      wake = () => resolve(clearTimeout(timer));
    });
  }
}

/** @type {Record<string, () => void>} */
const actions = {
  earlier: () => move(-0.5, 0.5),
  later: () => move(0.5, 1.5),
  closer: () => move(0.25, 0.75),
  wider: () => move(-0.5, 1.5),
  live: () => goLive(Math.max(currentView().to - currentView().from, 60)),
  all: () => location.hash = '',
};
for (const [id, action] of Object.entries(actions)) find(document, `#${id}`).addEventListener('click', action);
for (const button of document.querySelectorAll('[data-seconds]')) {
  button.addEventListener('click', () => goLive(Number(button.getAttribute('data-seconds'))));
}
find(document, '#typed').addEventListener('submit', (event) => {
  event.preventDefault();
  pinTyped();
});
find(document, '#login').addEventListener('submit', (event) => {
  event.preventDefault();
  /** @type {HTMLInputElement} */
  const input = find(document, '#token');
  sessionStorage.setItem('token', input.value.trim());
  wake();
});
addEventListener('hashchange', () => wake());
document.addEventListener('visibilitychange', () => wake());
keepRefreshing();
