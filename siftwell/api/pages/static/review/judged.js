// The list of judged reviews, in which a reviewer can change or add their own answer.

import { directionOf, element, facts, remark } from "./card.js";
import { aspectFields, chosenAspects, nameOf, verdictButtons } from "./question.js";
import { post, reviewer } from "./server.js";

const TONES = { positive: "good", negative: "bad" };

const part = (id) => document.getElementById(id);
let before = null;

async function showOlder() {
  part("older").disabled = true;
  try {
    const found = await post(`judged/items${location.search}`, { before });
    part("judged").append(...found.items.map(row));
    before = found.before;
    part("older").hidden = before === null;
    part("empty").hidden = part("judged").childElementCount > 0;
    part("problem").hidden = true;
  } catch (error) {
    part("problem").textContent = error.message;
    part("problem").hidden = false;
  }
  part("older").disabled = false;
}

function row(judged) {
  const { text, question, verdict, answers, review } = judged;
  const tone = TONES[verdict] ?? "";
  const said = answers.map((each) => remark(each, `said ${nameOf(each.verdict, question.kind).toLowerCase()}`));
  const change = element("details", {}, element("summary", {}, "Change"));
  const made = element(
    "li",
    { className: "card" },
    element("dl", { className: "facts" }, ...facts(review)),
    element("p", { className: "text", dir: directionOf(text), tabIndex: 0 }, text),
    element("span", { className: `verdict badge ${tone}` }, nameOf(verdict, question.kind)),
    element("ul", { className: "remarks" }, ...said),
    change,
    element("p", { className: "outcome", role: "status" }),
  );
  change.addEventListener("toggle", () => change.append(editor(judged, made)), { once: true });
  return made;
}

function editor(judged, shown) {
  const { item_id, question, review: { source, id } } = judged;
  const own = judged.answers.find((each) => each.reviewer === reviewer);
  const aspects = element("div", { className: "aspects" }, ...aspectFields(question, own?.aspects ?? judged.aspects));
  const note = element("input", { ariaLabel: "Note", placeholder: "Add a note", maxLength: 2000, value: own?.note ?? "" });

  async function save(_, verdict) {
    const answer = { item_id, source, id, verdict, aspects: chosenAspects(aspects, verdict), note: note.value };
    try {
      const changed = await post("judged/verdicts", answer);
      const replacement = row(changed);
      const given = changed.answers.find((each) => each.reviewer === reviewer);
      const isOutvoted = given && given.verdict !== changed.verdict;
      shown.replaceWith(replacement);
      replacement.querySelector("summary").focus();
      replacement.lastChild.textContent = isOutvoted ? "Saved, but the majority still decides." : "Saved.";
    } catch (error) {
      shown.lastChild.textContent = `That answer was not saved. ${error.message}`;
      shown.lastChild.classList.add("warning");
    }
  }

  const buttons = element("div", { className: "verdicts" }, ...verdictButtons(question, save, { withKeys: false }));
  return element("div", { className: "editor" }, aspects, note, buttons);
}

part("older").onclick = showOlder;
showOlder();
