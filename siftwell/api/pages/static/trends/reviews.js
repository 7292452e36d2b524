// The reviews behind a figure: their phrases when asked for, and correcting a label.

import { post } from "../review/server.js";
import { showPhrases } from "./phrases.js";

document.getElementById("complaints")?.addEventListener("toggle", showPhrases, { once: true });

for (const form of document.querySelectorAll(".verdict")) {
  const [choice, save] = form.elements;
  const status = form.querySelector("small");

  // A button, since arrow keys change a closed list at every press.
  choice.addEventListener("change", () => (save.hidden = choice.value === form.dataset.label));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const verdict = choice.value;
    try {
      const { key, aspect, aspects } = form.dataset;
      const body = aspect ? { aspects: { ...JSON.parse(aspects), [aspect]: verdict } } : { verdict };
      const answer = await post(`reviews/${key}/verdict`, body);
      choice.value = form.dataset.label = aspect ? verdict : answer.final_label;
      status.textContent = choice.value === verdict ? "Saved" : "Saved, but others' verdicts outweigh it";
      status.className = "";
      save.hidden = true;
      choice.focus();
    } catch (error) {
      status.textContent = `Not saved. ${error.message}`;
      status.className = "warning";
    }
  });
}
