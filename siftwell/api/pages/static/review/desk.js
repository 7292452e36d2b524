// One reviewer's sitting. An action shows at once, and reaches the server afterwards, in order.

import { adoptUnsent, keepUnsent } from "./outbox.js";
import { Refusal, SignedOut, post } from "./server.js";

const RETRY_MS = 2000;

export class Desk {
  items = []; // Held for this desk. The first is on the screen.
  history = []; // The verdicts and skips that can be undone.
  unsent = [];
  left = null;
  settled = false; // Whether `items` is all that the server has for this desk.
  refusal = "";
  outage = "";
  signedOut = "";

  #syncing = false;
  #countIsDue = true;

  constructor(name, filters, onChange) {
    this.name = name;
    this.address = (call) => `desks/${name}/${call}${filters}`;
    this.onChange = onChange;
  }

  get unsaved() {
    return this.unsent.filter(({ action }) => action).length;
  }

  /** Give the item on the screen a verdict, or with none skip it. */
  answer({ verdict, aspects, note }) {
    const item = this.items.shift();
    const step = { item, verdict, aspects, note };
    this.history.push(step);
    if (verdict) this.#adjustLeft(-1);
    const { item_id, review: { source, id } } = item;
    this.#send({ kind: verdict ? "verdict" : "skip", item_id, source, id, verdict, aspects, note }, step);
  }

  /** Bring the last answered item back to the screen. */
  undo() {
    const step = this.history.pop();
    this.items.unshift(step.item);
    if (step.verdict) this.#adjustLeft(+1);
    this.#send({ kind: step.verdict ? "undo" : "unskip", item_id: step.item.item_id });
    return step;
  }

  /** Renew the hold on the items, and learn what others have done meanwhile. */
  refresh() {
    this.#countIsDue = true;
    this.unsent.push(...adoptUnsent(this.name));
    this.#sync();
  }

  leave() {
    keepUnsent(this.name, this.unsent, { leaving: true });
    post(this.address("leave"), {}, true).catch(() => {});
  }

  #adjustLeft(change) {
    if (this.left !== null) this.left = Math.max(0, this.left + change);
  }

  #send(action, step) {
    this.unsent.push({ address: this.address("actions"), action, step });
    this.settled = false;
    this.refusal = "";
    this.onChange();
    this.#sync();
  }

  async #sync() {
    keepUnsent(this.name, this.unsent);
    if (this.#syncing) return;
    this.#syncing = true;
    do {
      this.outage = await this.#attempt();
      keepUnsent(this.name, this.unsent);
      this.onChange();
      if (this.outage) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    } while (this.outage || (this.unsent.length && !this.signedOut));
    this.#syncing = false;
  }

  /** Returns the outage, if there is one. */
  async #attempt() {
    try {
      while (this.unsent.length) await this.#sendFirst();
      await this.#takeItems();
      await this.#count();
    } catch (error) {
      if (error instanceof Refusal) this.refusal = error.message;
      else if (error instanceof SignedOut) this.#close(error.message);
      else return error.message;
    }
    return "";
  }

  // The page stays as it is: a new one could put the next keystroke down to someone else.
  #close(cause) {
    Object.assign(this, { signedOut: cause, items: [], history: [], settled: false });
    this.#countIsDue = true;
  }

  async #sendFirst() {
    const { address, action, step } = this.unsent[0];
    try {
      await post(address, action);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.refusal = `That answer was not saved. ${error.message}`;
      this.history = this.history.filter((other) => other !== step);
      this.#countIsDue = true;
    }
    this.unsent.shift();
    keepUnsent(this.name, this.unsent);
  }

  async #takeItems() {
    const held = new Map((await post(this.address("items"))).map((item) => [item.item_id, item]));
    // The server has not heard of the latest actions yet, so for their items this page knows best.
    const ours = new Set(this.unsent.map(({ action }) => action?.item_id));
    const kept = this.items
      .map((item) => (ours.has(item.item_id) ? item : held.get(item.item_id)))
      .filter(Boolean);
    for (const id of [...ours, ...kept.map((item) => item.item_id)]) held.delete(id);
    this.items = [...kept, ...held.values()];
    this.settled = !this.unsent.length;
    this.signedOut = "";
    this.onChange();
  }

  async #count() {
    if (!this.#countIsDue || this.unsent.length) return;
    const left = await post(this.address("left"));
    if (this.unsent.length) return;
    this.left = left;
    this.#countIsDue = false;
  }
}
