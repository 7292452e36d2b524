// A review and its facts as text nodes and marks. Nothing here is ever parsed as markup.

// A word with less than this share of the heaviest one's weight would only be clutter.
const FAINTEST = 0.2;
// Marks say something only beside words that have none.
const WORDS_TO_A_MARK = 4;
// The network sums a clause up at its end, so weight on punctuation tells a reader nothing.
const PUNCTUATION = /^\p{P}+$/u;
const RIGHT_TO_LEFT = /[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;
const SAMPLE_CHARACTERS = 2000;

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const languages = new Intl.DisplayNames("en", { type: "language" });

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function wordsOf(text) {
  const segments = Array.from(segmenter.segment(text.slice(0, SAMPLE_CHARACTERS)));
  return segments.map(({ segment }) => segment).filter((word) => /\p{L}/u.test(word));
}

/** That of most words. A browser goes by the first letter, which is often a brand's. */
export function directionOf(text) {
  const words = wordsOf(text);
  const leftward = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  return leftward && 2 * leftward >= words.length ? "rtl" : "ltr";
}

/** Highlights are [start, end, weight], counted in code points: an emoji is one, not two. */
export function highlighted(text, highlights) {
  const characters = Array.from(text);
  const between = (start, end) => characters.slice(start, end).join("");
  const marked = highlights
    .filter(([start, end]) => !PUNCTUATION.test(between(start, end)))
    .sort((a, b) => b[2] - a[2])
    .slice(0, Math.floor(wordsOf(text).length / WORDS_TO_A_MARK));
  const heaviest = marked[0]?.[2];
  const nodes = [];
  let cursor = 0;
  for (const [start, end, weight] of marked.sort((a, b) => a[0] - b[0])) {
    if (start < cursor || weight < FAINTEST * heaviest) continue;
    const mark = element("mark", {}, between(start, end));
    mark.style.setProperty("--strength", weight / heaviest || 0);
    nodes.push(between(cursor, start), mark);
    cursor = end;
  }
  return [...nodes, between(cursor)];
}

/** Where a review comes from, as the children of a <dl>. */
export function facts({ source, id, date, language, stars, kept, copies }) {
  const known = [
    ["source", source],
    ["id", id],
    ["date", date],
    ["language", language && languages.of(language)],
    ["stars", stars],
    ...Object.entries(kept),
    ["same text", copies > 1 ? `${copies.toLocaleString("en")} reviews` : null],
  ];
  return known
    .filter(([, value]) => value !== null && value !== "")
    .map(([name, value]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, element("bdi", {}, value))),
    );
}

export function remark({ reviewer, note }, said) {
  const who = element("b", {}, element("bdi", {}, reviewer ?? "Another team"));
  return element("li", {}, who, ` ${said}`, ...(note ? [": ", element("bdi", {}, note)] : []));
}
