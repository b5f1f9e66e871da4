// Keeps the page up to date without reloading it, and says so when it cannot.

const PATIENCE_MS = 15000;
const pollMs = 1000 * Number(document.body.dataset.pollS);
const banner = document.getElementById("offline");
let heardAt = Date.now();
let turn = 0; // only the newest request may change the page
let isPressed = false;

function showOffline(isOffline) {
  document.body.classList.toggle("offline", isOffline);
  banner.hidden = !isOffline;
  banner.querySelector("time").textContent = new Date(heardAt).toLocaleString();
  document.title = (isOffline ? "No answer · " : "") + document.title.replace(/^No answer · /, "");
}

function swap(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement?.id;
  for (const details of document.querySelectorAll("details[id]")) {
    fresh.getElementById(details.id)?.toggleAttribute("open", details.open);
  }
  for (const part of ["main", ".masthead"]) document.querySelector(part).replaceWith(fresh.querySelector(part));
  document.title = fresh.title;
  document.body.dataset.revision = fresh.body.dataset.revision;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function isBusy() {
  const isTyping = document.activeElement?.matches("input, select") && document.hasFocus();
  return isPressed || isTyping || !document.getSelection().isCollapsed;
}

let deferredAt = null;

async function refresh(isAsked) {
  const mine = ++turn;
  const revision = isAsked ? "" : document.body.dataset.revision;
  try {
    const response = await fetch(location.href, {
      headers: revision ? { "If-None-Match": `"${revision}"` } : {},
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const html = await response.text();
    if (mine !== turn) return;
    if (isAsked && response.status === 400) return location.reload();
    if (response.status !== 304) {
      if (!response.ok) throw new Error(response.statusText);
      // News waits a little for somebody who is typing or selecting, but never for long.
      if (!isAsked && isBusy() && Date.now() - (deferredAt ??= Date.now()) < PATIENCE_MS) return;
      swap(html);
    }
    deferredAt = null;
    heardAt = Date.now();
    showOffline(false);
  } catch {
    if (mine === turn) showOffline(true);
  }
}

let asked = Promise.resolve();

export function visit(url) {
  history.pushState(null, "", url);
  asked = refresh(true);
}

async function poll() {
  distrustSilence();
  await asked;
  await refresh(false);
  setTimeout(poll, pollMs);
}

// A frozen tab or a sleeping phone asks nothing, so on waking it must not pass for current.
function distrustSilence() {
  if (!document.hidden && Date.now() - heardAt > pollMs + 2 * PATIENCE_MS) showOffline(true);
}

addEventListener("pointerdown", () => (isPressed = true));
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (isPressed = false));
addEventListener("popstate", () => (asked = refresh(true)));
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  distrustSilence();
  asked = refresh(false);
});
setTimeout(poll, pollMs);
