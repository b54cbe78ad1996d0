// Keeps a page up to date: fetches it again when something has happened, and changes only what differs.

/** For a page with no stream, and for one that has lost it. */
const OFTEN_MS = 3000;
/** In case a stream has died unnoticed. */
const SELDOM_MS = 20000;
const LEAST_PAUSE_MS = 200;
const DEADLINE_MS = 15000;

const main = document.querySelector("main");
const offline = document.getElementById("offline");
let shownAt = Date.now();
/** @type {EventSource | undefined} */
let stream;
let isStale = false;
let wake = () => {};

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.id : "");

/**
 * Makes `now` like `next`. What is open, typed or focused stays so.
 * @param {Node} now
 * @param {Node} next
 */
function morph(now, next) {
  if (!(now instanceof Element && next instanceof Element)) {
    if (now.nodeValue !== next.nodeValue) now.nodeValue = next.nodeValue;
    return;
  }
  for (const name of new Set([...now.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === now.getAttribute(name)) continue;
    if (value === null) now.removeAttribute(name);
    else now.setAttribute(name, value);
  }
  const ids = new Set(Array.from(next.children, idOf));
  for (const child of [...now.children]) if (child.id && !ids.has(child.id)) child.remove();

  const old = [...now.childNodes];
  let at = 0;
  for (const wanted of [...next.childNodes]) {
    const id = idOf(wanted);
    const found = id ? old.findIndex((it, place) => place >= at && idOf(it) === id) : at;
    const match = old[found];
    if (match?.nodeName === wanted.nodeName && idOf(match) === id) {
      for (const passed of old.slice(at, found)) passed.remove();
      morph(match, wanted);
      at = found + 1;
    } else {
      now.insertBefore(wanted, old[at] ?? null);
    }
  }
  for (const left of old.slice(at)) left.remove();
}

function hurry() {
  isStale = true;
  wake();
}

/** @param {HTMLElement} content */
async function refresh(content) {
  const reply = await fetch(content.dataset.page ?? "", { signal: AbortSignal.timeout(DEADLINE_MS) });
  // The sign-in has ended, or the Investigation is gone. The server has a page for either.
  if (reply.redirected || reply.status === 404) return location.reload();
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const next = page.querySelector("main");
  if (!reply.ok || !next) throw new Error(`status ${reply.status}`);
  // Another version of the server has other styles.
  if (page.scripts[0]?.getAttribute("src") !== document.scripts[0]?.getAttribute("src")) return location.reload();
  morph(content, next);
  document.title = page.title;
  shownAt = Date.now();
}

/** @param {string | undefined} events */
function listen(events) {
  if (!events || stream) return;
  stream = new EventSource(events);
  stream.onmessage = hurry;
  stream.onerror = () => {
    hangUp();
    setTimeout(hurry, OFTEN_MS / 3);
  };
}

function hangUp() {
  stream?.close();
  stream = undefined;
}

/** @param {number} ms */
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/** @param {HTMLElement} content */
async function follow(content) {
  for (let isOnline = true; ; await pause(LEAST_PAUSE_MS)) {
    // A browser allows one host only a few connections, so a hidden tab gives its own up.
    if (document.hidden) hangUp();
    else if (isOnline) listen(content.dataset.events);
    const woken = new Promise((resume) => {
      wake = () => resume(undefined);
    });
    const isPatient = document.hidden || stream || "seldom" in content.dataset;
    if (!isStale) await Promise.race([woken, pause(isPatient ? SELDOM_MS : OFTEN_MS)]);
    isStale = false;
    isOnline = await refresh(content).then(
      () => true,
      () => false,
    );
    const since = new Date(shownAt).toISOString().slice(11, 19);
    const notice = isOnline ? "" : `SENTINEL cannot be reached, so this is as of ${since} UTC. Trying again…`;
    if (offline && offline.textContent !== notice) offline.textContent = notice;
    if (!isOnline) hangUp();
  }
}

function countDown() {
  for (const it of document.querySelectorAll("[data-left]")) {
    const left = Math.round(Number(it.getAttribute("data-left")) - (Date.now() - shownAt) / 1000);
    it.textContent = left > 0 ? `${Math.floor(left / 60)} min ${String(left % 60).padStart(2, "0")} s left` : "expired";
  }
}

// A second press would be refused as a duplicate, which would hide that the first one counted.
/** @type {EventTarget | null} */
let justSent = null;
document.addEventListener("submit", (event) => {
  if (event.target === justSent) return event.preventDefault();
  justSent = event.target;
  setTimeout(() => {
    if (justSent === event.target) justSent = null;
  }, OFTEN_MS);
});
addEventListener("pageshow", (event) => {
  justSent = null;
  if (event.persisted) hurry();
});
addEventListener("pagehide", hangUp);
document.addEventListener("visibilitychange", hurry);
setInterval(countDown, 1000);
if (main?.dataset.page) follow(main);
