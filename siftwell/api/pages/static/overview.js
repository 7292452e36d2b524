// Keeps a page's live part current, without disturbing what the reader has opened or is pointing at.

import { fetchPage } from "./fetching.js";

const REFRESH_MS = 5000;

const [stale, paused] = ["stale", "paused"].map((id) => document.getElementById(id));
let shown = document.getElementById("live").cloneNode(true);
let heardAt = new Date();
let held = null; // A newer version, kept back while text is selected.

function replaceLive(fresh) {
  const live = document.getElementById("live");
  const focused = document.activeElement.id;
  const states = [...live.querySelectorAll("details, .scrolls")].map(
    ({ id, open, scrollLeft }) => ({ id, open, scrollLeft }),
  );
  shown = fresh.cloneNode(true);
  live.replaceWith(fresh);
  for (const { id, ...state } of states) Object.assign(document.getElementById(id) ?? {}, state);
  document.getElementById(focused)?.focus({ preventScroll: true });
}

function showHeld() {
  if (held && getSelection().isCollapsed) {
    replaceLive(held);
    held = null;
  }
  paused.hidden = !held;
}

async function refresh() {
  const { status, page } = await fetchPage(location.href);
  stale.hidden = status === 200;
  if (!stale.hidden) {
    const cause = status === 503 ? "The database cannot be reached" : "Siftwell does not answer";
    stale.textContent = `${cause}. These figures are from ${heardAt.toLocaleTimeString()}.`;
    return;
  }
  heardAt = new Date();
  const fresh = page.getElementById("live");
  if (!fresh) return location.reload(); // Signed out.
  held = fresh.isEqualNode(shown) ? null : fresh;
  showHeld();
}

// Not at once: a click also ends a selection, and must still find its link there.
document.addEventListener("click", () => setTimeout(showHeld));
document.getElementById("resume").addEventListener("click", () => getSelection().removeAllRanges());

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (!document.hidden) await refresh();
}
