"use strict";
// Starts a run's page, and filters its ideas. A saved page has its `details` with it, and a served one asks for them.

const { charts, details } = JSON.parse(byId("data").textContent);
const drawn = {};
const filter = { fate: "", most: 12 };

function filterIdeas() {
  const words = byId("idea-filter").value.toLowerCase().split(/\s+/);
  const chips = [...byId("fates").querySelectorAll("button")];
  if (!chips.some((chip) => chip.dataset.fate === filter.fate)) filter.fate = "";
  for (const chip of chips) chip.setAttribute("aria-pressed", chip.dataset.fate === filter.fate);
  let matches = 0;
  for (const row of byId("ideas").querySelectorAll("tbody tr")) {
    const text = row.textContent.toLowerCase();
    const fits = ["", row.dataset.fate].includes(filter.fate) && words.every((word) => text.includes(word));
    row.hidden = !fits || ++matches > filter.most;
  }
  byId("more-ideas").hidden = matches <= filter.most;
  byId("more-ideas").textContent = `Show all ${matches}`;
}

function redraw(content) {
  Object.assign(charts, content.charts);
  for (const pre of document.querySelectorAll("main pre.diff:not(:has(span))")) pre.replaceChildren(diffLines(pre.textContent));
  for (const text of document.querySelectorAll("main .linked")) {
    text.classList.remove("linked");
    text.replaceChildren(...linked(text.textContent));
  }
  filterIdeas();
  byId("now-section").hidden = !byId("now").firstElementChild;
  byId("front-section").hidden = !charts.front;
  for (const [name, series] of Object.entries(charts)) {
    const state = JSON.stringify(series);
    if (state !== drawn[name]) draw(name, series?.hidden ? null : series);
    drawn[name] = state;
  }
}

addEventListener("hashchange", followAddress);
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeDrawer());
byId("close").addEventListener("click", closeDrawer);
byId("go-to").addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter" && target.value.trim()) openRecord(target.value.trim().toLowerCase());
});
byId("idea-filter").addEventListener("input", filterIdeas);
byId("fates").addEventListener("click", ({ target }) => {
  filter.fate = target.closest("button")?.dataset.fate ?? filter.fate;
  filterIdeas();
});
byId("more-ideas").addEventListener("click", () => {
  filter.most = Infinity;
  filterIdeas();
});
byId("ancestry-only").addEventListener("change", () => draw("lineage", charts.lineage));
byId("ancestry-only").checked = charts.lineage.everything.nodes.length > 500 && charts.lineage.ancestry.nodes.length > 1;
redraw({ charts });
followAddress();
if (!details) follow("content", redraw, refreshDrawer);
