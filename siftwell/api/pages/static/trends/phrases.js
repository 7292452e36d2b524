// Fills in the phrases, which take longer to find than the rest of a page.

import { fetchPage } from "../fetching.js";

export async function showPhrases() {
  const place = document.getElementById("phrases");
  if (!place?.dataset.address) return;
  const { page } = await fetchPage(place.dataset.address);
  const found = page?.getElementById("phrases");
  if (found) place.replaceWith(found);
  else place.firstElementChild.textContent = "The phrases could not be found. Load the page again.";
}
