import {NeedsToken, getSite} from './api.js';
import {Card} from './card.js';
import {element, find, moment} from './text.js';

/** @typedef {import('./api.js').Span} Span */

const shortestView = 0.005;
const longestView = 399 * 86400;

/** @type {Map<string, Card>} */
const cards = new Map();
let now = Date.now() / 1000;
/** @type {?string} */
let shownHash = null;
let wake = () => {};

/**
 * The window is kept in the address, so that it can be shared, and Back undoes a zoom.
 * @returns {Span & {isLive: boolean}}
 */
function currentView() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [from, to, last] = ['from', 'to', 'last'].map((key) => Number(asked.get(key)));
  if (from > 0 && to > from && to - from <= longestView && to < 1e10) return {from, to, isLive: false};
  return {from: now - (last >= 1 && last <= longestView ? last : 60), to: now, isLive: true};
}

/** @param {number} seconds */
function goLive(seconds) {
  location.hash = `last=${Math.round(Math.max(1, Math.min(seconds, longestView)))}`;
}

/** @param {Span} span */
function goTo(span) {
  const length = Math.max(shortestView, Math.min(span.to - span.from, longestView));
  if (span.to > now) goLive(length);
  else location.hash = `from=${(span.to - length).toFixed(4)}&to=${span.to.toFixed(4)}`;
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

/** @param {string[]} texts */
function showAlerts(texts) {
  const alerts = find(document, '#alerts');
  if (alerts.textContent !== texts.join('')) alerts.replaceChildren(...texts.map((text) => element('p', text)));
}

/** @param {ReturnType<currentView>} view */
function showView(view) {
  const digits = view.to - view.from < 20 ? 23 : 19;
  find(document, '#window').textContent = `${moment(view.from).slice(0, digits)} to ${moment(view.to).slice(0, digits)}, ` +
    `${Intl.DateTimeFormat().resolvedOptions().timeZone} time`;
  find(document, '#live').setAttribute('aria-pressed', String(view.isLive));
  for (const button of document.querySelectorAll('[data-seconds]')) {
    const isChosen = view.isLive && Number(button.getAttribute('data-seconds')) === Math.round(view.to - view.from);
    button.setAttribute('aria-pressed', String(isChosen));
  }
}

async function refresh() {
  const site = await getSite();
  now = site.time;
  document.title = `${site.host} \u2013 powermeter`;
  find(document, '#host').textContent = site.host;
  const [view, hash] = [currentView(), location.hash];
  const isNewView = hash !== shownHash;
  shownHash = null;
  for (const name of cards.keys()) {
    if (!site.meters.some((meter) => meter.name === name)) cards.delete(name);
  }
  const alerts = site.sinks.filter((sink) => sink.error).map((sink) => `Points for ${sink.kind} are waiting: ${sink.error}`);
  let isComplete = true;
  await Promise.all(site.meters.map(async (meter) => {
    const card = cards.get(meter.name) || new Card(goTo);
    cards.set(meter.name, card);
    await card.fetch(meter, view, now, isNewView).catch((error) => {
      card.forget();
      isComplete = false;
      alerts.push(`${meter.name}: ${error.message}`);
    });
  }));

  const main = find(document, '#meters');
  const roots = [...cards.values()].map((card) => card.root);
  if (roots.length !== main.children.length || roots.some((root) => !root.isConnected)) main.replaceChildren(...roots);
  for (const meter of site.meters) /** @type {Card} */ (cards.get(meter.name)).show(meter, view);
  showView(view);
  showAlerts(alerts);
  if (isComplete) shownHash = hash;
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
    else if (failure) showAlerts([`The daemon does not answer. What is shown is from ${moment(now).slice(0, 19)}.`]);
    if (hash !== location.hash) continue;
    await new Promise((resolve) => {
      wake = () => resolve(undefined);
      if (!needsToken) setTimeout(wake, 1000);
    });
  }
}

for (const button of document.querySelectorAll('[data-seconds]')) {
  button.addEventListener('click', () => goLive(Number(button.getAttribute('data-seconds'))));
}
find(document, '#earlier').addEventListener('click', () => move(-0.5, 0.5));
find(document, '#later').addEventListener('click', () => move(0.5, 1.5));
find(document, '#closer').addEventListener('click', () => move(0.25, 0.75));
find(document, '#wider').addEventListener('click', () => move(-0.5, 1.5));
find(document, '#live').addEventListener('click', () => goLive(Math.max(currentView().to - currentView().from, 60)));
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
