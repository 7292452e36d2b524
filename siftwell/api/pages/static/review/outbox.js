// Answers that the server has yet to get. The browser's storage keeps them through a reload.

import { reviewer } from "./server.js";

// An open page rewrites its answers every few seconds, or once a minute when out of sight.
const ABANDONED_MS = 150000;
const PREFIX = `siftwell ${JSON.stringify([new URL(".", location).pathname, reviewer])} `;

// A browser may refuse storage, or have none left. The answers then live in the tab alone.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

export function keepUnsent(desk, unsent, { leaving = false } = {}) {
  const calls = unsent.map(({ address, action }) => ({ address, action }));
  const kept = JSON.stringify({ calls, at: leaving ? 0 : Date.now() });
  withStorage((storage) =>
    calls.length ? storage.setItem(PREFIX + desk, kept) : storage.removeItem(PREFIX + desk),
  );
}

/** Takes over what this reviewer's closed pages left, and nobody else's. */
export function adoptUnsent(desk) {
  const adopted = [];
  withStorage((storage) => {
    for (const key of Object.keys(storage)) {
      if (!key.startsWith(PREFIX) || key === PREFIX + desk) continue;
      const { calls, at } = JSON.parse(storage.getItem(key));
      if (Date.now() - at < ABANDONED_MS) continue;
      adopted.push(...calls, { address: `desks/${key.slice(PREFIX.length)}/leave` });
      storage.removeItem(key);
    }
  });
  return adopted;
}
