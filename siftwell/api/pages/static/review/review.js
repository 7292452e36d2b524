// Draws the desk, and turns keys and taps into its actions.

import { directionOf, facts, highlighted, remark } from "./card.js";
import { Desk } from "./desk.js";
import { BY_ASPECTS, aspectFields, chosenAspects, nameOf, verdictButtons } from "./question.js";
import { reviewer } from "./server.js";

const REFRESH_MS = 20000;
const LONG_TEXT = 420;

const part = (id) => document.getElementById(id);
const desk = new Desk(document.querySelector("main").dataset.desk, location.search, draw);
const drawn = { item: null, text: "", question: "" };

function draw() {
  const [item] = desk.items;
  part("item").hidden = !item && Boolean(desk.settled || desk.refusal || desk.signedOut);
  part("item").lastElementChild.hidden = !item;
  part("empty").hidden = Boolean(item) || !desk.settled;
  if (item?.item_id !== drawn.item) drawNewItem(item);
  drawText(item);
  if (item) {
    drawModelsView(item);
    drawQuestion(item.question);
  }
  for (const control of [...part("verdicts").children, part("skip"), part("note")]) {
    control.disabled = !item;
  }
  part("undo").disabled = !desk.history.length;
  drawProgress();
  drawCue();
}

function drawNewItem(item) {
  drawn.item = item?.item_id;
  const notes = item?.notes ?? [];
  const theirs = notes.filter((each) => each.reviewer !== reviewer);
  part("facts").replaceChildren(...(item ? facts(item.review) : []));
  part("remarks").replaceChildren(...theirs.map((each) => remark(each, "skipped this")));
  part("note").value = notes.find((each) => each.reviewer === reviewer)?.note ?? "";
  part("aspects").replaceChildren(...(item ? aspectFields(item.question, item.aspects) : []));
  part("reading").scrollTop = 0;
}

// Drawing only what has changed keeps the reader's place, selection and focus.
function drawText(item) {
  const key = JSON.stringify([item?.item_id, item?.highlights]);
  if (key === drawn.text) return;
  drawn.text = key;
  const text = part("text");
  text.replaceChildren(...(item ? highlighted(item.text, item.highlights) : []));
  text.classList.toggle("long", item?.text.length > LONG_TEXT);
  text.dir = directionOf(item?.text ?? "");
  part("legend").hidden = !text.querySelector("mark");
}

function drawCue() {
  const { scrollTop, clientHeight, scrollHeight } = part("reading");
  part("more").hidden = scrollHeight - scrollTop - clientHeight < 16;
}

function drawModelsView({ label, confidence, review_reason: reason, question }) {
  const option = document.querySelector(`option[value="${CSS.escape(reason ?? "audit")}"]`);
  part("reason").textContent = option.textContent;
  const silence = reason ? "No label" : "The model's view is hidden";
  part("leans").hidden = !label;
  part("view").textContent = label ? `${nameOf(label, question.kind)}, ${Math.round(100 * confidence)}%` : silence;
}

function drawQuestion(question) {
  if (JSON.stringify(question) === drawn.question) return;
  drawn.question = JSON.stringify(question);
  part("prompt").textContent = question.prompt;
  part("verdicts").dataset.kind = question.kind;
  part("verdicts").replaceChildren(...verdictButtons(question, onAnswer, { withKeys: true }));
}

function drawProgress() {
  const judged = desk.history.filter((step) => step.verdict).length;
  const last = desk.history.at(-1);
  const unsaved = desk.unsaved ? ` Not saved yet: ${desk.unsaved}.` : "";
  const outage = desk.outage && `${desk.outage} Trying again.${unsaved}`;
  const problem = desk.signedOut ? desk.signedOut + unsaved : outage || desk.refusal;
  say("left", desk.left?.toLocaleString("en") ?? "…");
  say("done", judged ? `${judged.toLocaleString("en")} done` : "");
  say("last", last ? `${answerOf(last)}: ${Array.from(last.item.text).slice(0, 120).join("")}` : "");
  say("cause", problem);
  part("problem").hidden = !problem;
  part("again").hidden = !desk.signedOut;
  const skipped = desk.history.length - judged;
  part("skipped").hidden = !skipped;
  part("elsewhere").hidden = desk.left <= skipped;
}

function answerOf({ verdict, item }) {
  if (!verdict) return "Skipped";
  return verdict === BY_ASPECTS ? "Aspects saved" : nameOf(verdict, item.question.kind);
}

// A screen reader repeats a live region whenever it is written to.
function say(id, words) {
  if (part(id).textContent !== words) part(id).textContent = words;
}

// With the focus here, Space and the arrow keys scroll the text, and press no button again.
function focusText() {
  part("reading").focus({ preventScroll: true });
}

// Neither a double click nor a key that is held down may answer the next review unseen.
function onAnswer({ detail: clicks }, verdict) {
  const aspects = chosenAspects(part("aspects"), verdict);
  if (clicks <= 1) desk.answer({ verdict, aspects, note: part("note").value });
  focusText();
}

function onUndo({ detail: clicks }) {
  if (clicks <= 1) {
    const { item, note, aspects } = desk.undo();
    part("note").value = note;
    if (aspects) part("aspects").replaceChildren(...aspectFields(item.question, aspects));
  }
  focusText();
}

// A Latin letter is what it says. A digit, or a letter of another script, goes by the key's place.
function shortcutOf({ key, code }) {
  if (/^[a-z]$/i.test(key)) return key.toLowerCase();
  const place = code.match(/^Digit(\d)$/) ?? (/^[!-~]$/.test(key) ? null : code.match(/^Key(.)$/));
  return place?.[1].toLowerCase() ?? key;
}

function onKey(event) {
  if (event.repeat && event.key === "Enter") event.preventDefault();
  if (event.repeat || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape" || (event.key === "Enter" && event.target === part("note"))) {
    part("filters").open = false;
    focusText();
    return;
  }
  if (event.target.matches("input, #filters select")) return;
  const key = shortcutOf(event);
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  // In an aspect's field, N picks Negative. Only the key that saves the aspects is ours there.
  if (!control || (event.target.matches("select") && control.value !== BY_ASPECTS)) return;
  event.preventDefault();
  if (control === part("note")) control.focus();
  else control.click();
}

function refresh() {
  if (!document.hidden) desk.refresh();
}

part("skip").onclick = (event) => onAnswer(event);
part("undo").onclick = onUndo;
part("more").onclick = () => {
  part("reading").scrollBy({ top: 0.8 * part("reading").clientHeight, behavior: "smooth" });
  focusText();
};
part("reading").onscroll = drawCue;
new ResizeObserver(drawCue).observe(part("reading"));
document.addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", refresh);
addEventListener("pagehide", () => desk.leave());
addEventListener("beforeunload", (event) => desk.unsaved && event.preventDefault());
setInterval(refresh, REFRESH_MS);

draw();
focusText();
desk.refresh();
