"use strict";
// The panel that shows one idea, candidate or execution. The address's fragment, such as #e7, says which.
// Text from the run enters it only as text nodes.

const drawer = { record: null, state: "" };

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const link = (id, text = id) => Object.assign(element("a", "", text), { href: `#${id}` });
// Splitting on a group leaves the ids at the odd places.
const linked = (text) => text.split(/(?<![\w./-])([ice][1-9]\d*)\b/).map((part, place) => (place % 2 ? link(part) : part));
const list = (heading, items) =>
  items.length ? [element("h3", "", heading), element("ul", "", ...items.map((item) => element("li", "", ...item)))] : [];

function diffLines(diff) {
  const kind = (line) =>
    /^(@@|diff |--- |\+\+\+ )/.test(line) ? "hunk" : { "+": "added", "-": "removed" }[line[0]] ?? "";
  const lines = document.createDocumentFragment();
  for (const line of diff.replace(/\n$/, "").split("\n")) lines.append(element("span", kind(line), `${line}\n`));
  return lines;
}

function describeIdea(idea) {
  const fate = element("span", "tag", idea.fate);
  fate.dataset.tone = idea.tone;
  return [
    element("h2", "", idea.title),
    element("p", "", fate, " ", ...linked(idea.cause)),
    ...idea.audits.flatMap(([text, lines]) => [
      idea.cause.includes(text) ? "" : element("p", "", text),
      lines.length ? element("pre", "", lines.join("\n")) : "",
    ]),
    element("p", "caption", ...linked(idea.facts)),
    element("p", "prose", idea.rationale),
  ];
}

function describeCandidate(id, { candidates, ideas, executions }, heading) {
  const candidate = candidates[id];
  const named = (ids) => (heading === "h2" ? ids.map((idea) => [link(idea, ideas[idea].title)]) : []);
  return [
    element(heading, "", "Candidate ", link(id)),
    element("p", "", candidate.result),
    element("p", "caption", candidate.origin, ...candidate.parents.flatMap((parent, place) => [place ? " and " : " from ", link(parent)]), "."),
    ...list("Adds or changes", named(candidate.added)),
    ...list("Drops", named(candidate.dropped)),
    ...list("Inherits", named(candidate.inherited)),
    ...list("Executions", candidate.executions.map((each) => [link(each), ` ${executions[each].result}`])),
  ];
}

// What goes above the curve, whose curve and log are shown, and which diff.
function describe(id, found) {
  const [idea, candidate, execution] = ["ideas", "candidates", "executions"]
    .map((kind) => (Object.hasOwn(found[kind] ?? {}, id) ? found[kind][id] : null));
  if (execution) {
    const parts = [element("h2", "", `Execution ${id}`), element("p", "prose", execution.result), element("p", "caption", ...linked(execution.facts))];
    return { parts, execution: id };
  }
  if (candidate) return { parts: describeCandidate(id, found, "h2"), ...candidate };
  if (!idea) return { parts: [element("p", "", `This run has no idea, candidate or execution ${id}.`)] };
  if (!idea.candidate) return { parts: describeIdea(idea), diff: idea.diff };
  return { parts: [...describeIdea(idea), ...describeCandidate(idea.candidate, found, "h3")], ...found.candidates[idea.candidate] };
}

function fill({ parts, diff, parents, execution }, found) {
  const shown = execution && found.executions[execution];
  const scrolled = [...byId("drawer").querySelectorAll("pre")]
    .map((pre) => (pre.scrollHeight - pre.scrollTop - pre.clientHeight < 5 && pre.matches(".log") ? undefined : pre.scrollTop));
  byId("detail").replaceChildren(...parts);
  byId("detail-texts").replaceChildren(
    ...(diff ? [element("h3", "", ...(parents ? ["Diff against ", link(parents[0])] : ["Its edit"])), element("pre", "diff", diffLines(diff))] : []),
    ...(shown ? [element("h3", "", "Log of ", link(execution)), element("pre", "log", shown.log || "It has printed nothing.")] : []),
  );
  draw("curve", shown?.curve && { ...charts.curves, running: [shown.curve] });
  // A log opens at its end, where the error is, and stays there as it grows.
  byId("drawer").querySelectorAll("pre").forEach((pre, place) => (pre.scrollTop = scrolled[place] ?? (pre.matches(".log") ? pre.scrollHeight : 0)));
}

async function refreshDrawer() {
  const id = drawer.record;
  if (!id) return;
  const found = details ?? (await ask("detail", { id }));
  const state = details ? id : JSON.stringify(found);
  if (drawer.record !== id || drawer.state === state) return;
  if (found) fill(describe(id, found), found);
  else if (!drawer.state) fill({ parts: [element("p", "", `${id} cannot be shown, since the server does not answer.`)] });
  drawer.state = state ?? drawer.state;
}

function followAddress() {
  Object.assign(drawer, { record: location.hash.slice(1), state: "" });
  byId("drawer").hidden = !drawer.record;
  if (!drawer.record) return;
  fill({ parts: [element("p", "caption", `Opening ${drawer.record}…`)] });
  byId("drawer").focus({ preventScroll: true });
  refreshDrawer();
}

function openRecord(id) {
  location.hash = id;
}

function closeDrawer() {
  if (drawer.record) history.pushState(null, "", location.href.split("#")[0]);
  followAddress();
}
