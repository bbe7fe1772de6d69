"use strict";
// Keeps a served page up to date, and says so when it cannot.

const byId = (id) => document.getElementById(id);
const REFRESH_MS = 2000;
const PATIENCE_MS = 30_000; // a dead tunnel gives no error, but only silence
let lastHeard = new Date();

// The server's JSON; null if nothing has changed; undefined if it gave no answer.
async function ask(path, query) {
  const run = new URLSearchParams(location.search).get("run") ?? "";
  let problem = "The server does not answer.";
  try {
    const response = await fetch(`${path}?${new URLSearchParams({ run, ...query })}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.ok) {
      const answer = response.status === 200 ? await response.json() : null;
      lastHeard = new Date();
      byId("offline").hidden = true;
      return answer;
    }
    problem = await response.text();
  } catch {
    // The network failed, which is what `problem` says.
  }
  byId("offline").textContent = `${problem} This page is as it was at ${lastHeard.toLocaleTimeString()}.`;
  byId("offline").hidden = false;
}

function keepingPlace(change) {
  const anchor = [...document.querySelectorAll("main > *")].find((part) => part.getBoundingClientRect().bottom > 0);
  const top = anchor.getBoundingClientRect().top;
  const inner = [...document.querySelectorAll("main :is(details, .scroll, pre)[id]")]
    .map(({ id, open, scrollTop }) => ({ id, open, scrollTop }));
  change();
  for (const { id, ...place } of inner) Object.assign(byId(id) ?? {}, place);
  if (!anchor.hidden) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

// Replaces the sections that have changed, and then calls `redraw` with the content. `poll` is called at every turn.
async function follow(path, redraw = () => {}, poll = () => {}) {
  for (let shown = { sections: {}, version: "" }; ; await new Promise((wake) => setTimeout(wake, REFRESH_MS))) {
    if (document.hidden) continue;
    const content = await ask(path, { version: shown.version });
    if (content) {
      keepingPlace(() => {
        for (const [id, html] of Object.entries(content.sections)) {
          if (shown.sections[id] !== html) byId(id).innerHTML = html;
        }
        redraw(content);
      });
      shown = content;
    }
    await poll();
  }
}
