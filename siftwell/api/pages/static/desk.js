// One reviewer's sitting. An action shows at once, and reaches the server afterwards, in order.

const RETRY_MS = 2000;
const TIMEOUT_MS = 15000;
const OWNER = { "Siftwell-Reviewer": encodeURIComponent(document.querySelector("main").dataset.reviewer) };

/** The server understood and said no, so sending it again would not help. */
class Refusal extends Error {}

export class Desk {
  items = []; // Held for this desk. The first is on the screen.
  history = []; // The verdicts and skips that can be undone.
  unsent = [];
  left = null;
  settled = false; // Whether `items` is all that the server has for this desk.
  refusal = "";
  outage = "";

  #syncing = false;
  #countIsDue = true;

  constructor(name, filters, onChange) {
    this.address = (call) => `desks/${name}/${call}${filters}`;
    this.onChange = onChange;
  }

  /** Give the item on the screen a verdict, or with none skip it. */
  answer(verdict, note) {
    const item = this.items.shift();
    const step = { item, verdict, note };
    this.history.push(step);
    if (verdict) this.#adjustLeft(-1);
    this.#send({ kind: verdict ? "verdict" : "skip", item_id: item.item_id, verdict, note }, step);
  }

  /** Bring the last answered item back to the screen. */
  undo() {
    const step = this.history.pop();
    this.items.unshift(step.item);
    if (step.verdict) this.#adjustLeft(+1);
    this.#send({ kind: "undo", item_id: step.item.item_id });
    return step;
  }

  /** Renew the hold on the items, and learn what others have done meanwhile. */
  refresh() {
    this.#countIsDue = true;
    this.#sync();
  }

  leave() {
    fetch(this.address("leave"), { method: "POST", headers: OWNER, keepalive: true }).catch(() => {});
  }

  #adjustLeft(change) {
    if (this.left !== null) this.left = Math.max(0, this.left + change);
  }

  #send(action, step) {
    this.unsent.push({ action, step });
    this.settled = false;
    this.refusal = "";
    this.onChange();
    this.#sync();
  }

  async #sync() {
    if (this.#syncing) return;
    this.#syncing = true;
    do {
      try {
        while (this.unsent.length) await this.#sendFirst();
        await this.#takeItems();
        await this.#count();
        this.outage = "";
      } catch (error) {
        if (error instanceof Refusal) this.refusal = error.message;
        this.outage = error instanceof Refusal ? "" : error.message;
      }
      this.onChange();
      if (this.outage) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    } while (this.unsent.length || this.outage);
    this.#syncing = false;
  }

  async #sendFirst() {
    const { action, step } = this.unsent[0];
    try {
      await this.#post("actions", action);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.refusal = `That ${action.kind} was not saved. ${error.message}`;
      this.history = this.history.filter((other) => other !== step);
      this.#countIsDue = true;
    }
    this.unsent.shift();
  }

  async #takeItems() {
    const held = new Map((await this.#post("items")).map((item) => [item.item_id, item]));
    // The server has not heard of the latest actions yet, so for their items this page knows best.
    const ours = new Set(this.unsent.map(({ action }) => action.item_id));
    const kept = this.items
      .map((item) => (ours.has(item.item_id) ? item : held.get(item.item_id)))
      .filter(Boolean);
    for (const id of [...ours, ...kept.map((item) => item.item_id)]) held.delete(id);
    this.items = [...kept, ...held.values()];
    this.settled = !this.unsent.length;
    this.onChange();
  }

  async #count() {
    if (!this.#countIsDue || this.unsent.length) return;
    const left = await this.#post("left");
    if (this.unsent.length) return;
    this.left = left;
    this.#countIsDue = false;
  }

  async #post(call, body = {}) {
    const response = await fetch(this.address(call), {
      method: "POST",
      headers: { "Content-Type": "application/json", ...OWNER },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch(() => null);
    if (response?.ok) return response.status === 204 ? null : response.json();
    if (response?.status === 401) {
      if (!this.unsent.length) location.assign("sign-in");
      throw new Error("You are signed out. Sign in again in another tab, and keep this one open.");
    }
    if (!response || response.status >= 500 || [408, 429].includes(response.status)) {
      throw new Error("Siftwell cannot be reached. Keep this page open: it is trying again.");
    }
    const failure = await response.json().catch(() => null);
    throw new Refusal(failure?.error?.message ?? `The server answered ${response.status}.`);
  }
}
