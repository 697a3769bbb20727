"use strict";
document.documentElement.classList.add("scripted");

// The filter shows the behaviours that have every word typed and the chosen outcome.
function startFilter(text, outcome, count) {
  const rows = [...document.querySelectorAll("[data-row]")].map((element) => ({
    element,
    outcomes: element.dataset.row.split(" "),
    words: element.querySelector("[data-search]").textContent.toLowerCase(),
  }));
  function apply() {
    const wanted = text.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const matches = wanted.every((word) => row.words.includes(word));
      row.element.hidden = !matches || (outcome.value !== "" && !row.outcomes.includes(outcome.value));
    }
    for (const group of document.querySelectorAll("[data-group]")) {
      group.hidden = !group.querySelector("[data-row]:not([hidden])");
    }
    const shown = rows.filter((row) => !row.element.hidden).length;
    count.value = shown === rows.length ? "" : `${shown} of ${rows.length} shown`;
  }
  text.addEventListener("input", apply);
  outcome.addEventListener("change", apply);
  window.addEventListener("pageshow", apply);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== text && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      text.focus();
    }
  });
}

// A link to a behaviour, such as index.html#http/query-string, opens it.
function reveal(fragment) {
  const target = document.getElementById(decodeURIComponent(fragment.slice(1)));
  if (target?.matches("details")) {
    target.open = true;
    target.querySelector("summary").focus();
    target.scrollIntoView();
  }
}

if (document.querySelector("input#filter-text")) {
  startFilter(...document.querySelectorAll(".filter > *"));
}
window.addEventListener("load", () => reveal(location.hash));
window.addEventListener("hashchange", () => reveal(location.hash));
// Following the same link twice changes no hash.
document.addEventListener("click", (event) => reveal(event.target.closest("a.row")?.hash ?? ""));
