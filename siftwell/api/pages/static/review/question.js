// What a model asks about a review, as buttons and, for aspects, a field each.

import { element } from "./card.js";

// Stands for the verdict that the server derives from the aspects.
export const BY_ASPECTS = "by_aspects";
const UNSAID = "not_mentioned";

export function nameOf(verdict, kind) {
  if (verdict === BY_ASPECTS) return "Save aspects";
  if (kind === "stars" && /^\d+$/.test(verdict)) return `${verdict} star${verdict === "1" ? "" : "s"}`;
  const words = verdict.replaceAll("_", " ");
  return words[0].toUpperCase() + words.slice(1);
}

export function verdictButtons({ kind, keys }, onChoice, { withKeys }) {
  return keys.map(([verdict, key]) => {
    const button = element("button", { type: "button", value: verdict }, nameOf(verdict, kind));
    button.onclick = (event) => onChoice(event, verdict);
    if (withKeys && key) {
      button.prepend(element("kbd", { ariaHidden: "true" }, key.toUpperCase()));
      button.setAttribute("aria-keyshortcuts", key);
    }
    return button;
  });
}

/** Each starts as `chosen` has it, or else as not mentioned. */
export function aspectFields({ aspects, polarities }, chosen) {
  return aspects.map((aspect) => {
    const options = polarities.map((value) => element("option", { value }, value === UNSAID ? "Not said" : nameOf(value)));
    const field = element("select", { name: aspect }, ...options);
    if (polarities.includes(chosen?.[aspect])) field.value = chosen[aspect];
    field.onchange = () => (field.dataset.polarity = field.value);
    field.onchange();
    return element("label", {}, element("span", {}, nameOf(aspect)), field);
  });
}

export function chosenAspects(within, verdict) {
  if (verdict !== BY_ASPECTS) return undefined;
  return Object.fromEntries(Array.from(within.querySelectorAll("select"), (field) => [field.name, field.value]));
}
