// Calls to the server, made in the name of the person whom the page was opened for.

const TIMEOUT_MS = 15000;

export const reviewer = document.querySelector("main").dataset.reviewer;

/** The server understood and said no, so sending it again would not help. */
export class Refusal extends Error {}
/** The session has ended, or the browser's is now someone else's. */
export class SignedOut extends Error {}

export async function post(address, body = {}, keepalive = false) {
  const response = await fetch(address, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Siftwell-Reviewer": encodeURIComponent(reviewer) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
    keepalive,
  }).catch(() => null);
  if (response?.ok) return response.status === 204 ? null : response.json();
  if (!response || response.status >= 500 || [408, 429].includes(response.status)) {
    throw new Error("Siftwell cannot be reached.");
  }
  const failure = await response.json().catch(() => null);
  const message = failure?.error?.message ?? `The server answered ${response.status}.`;
  throw new (response.status === 401 ? SignedOut : Refusal)(message);
}
