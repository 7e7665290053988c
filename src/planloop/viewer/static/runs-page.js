// The stored runs: searched, filtered, and picked for comparison.

import { statusBadge, verdictBadge } from "viewer/badges.js";
import { fill, h, icon, notice, refill } from "viewer/dom.js";
import { count, counted, dollars, duration, moment, tokensOf } from "viewer/format.js";
import { go, link, listPlace, remember, setTrail } from "viewer/routes.js";
import { listRuns, poll } from "viewer/source.js";
import { folded } from "viewer/text.js";

const GROUPS = {
  "": "All",
  passed: "Passed",
  failed: "Failed",
  unchecked: "Not checked",
  paused: "Paused",
  unfinished: "Unfinished",
  damaged: "Damaged",
};
const COLUMNS = [
  ["Verdict", "verdict", verdictBadge],
  ["Status", "status", statusBadge],
  ["Calls", "figure.minor", (run) => count(run.usage.llm_calls)],
  ["Tokens", "figure.minor", (run) => count(tokensOf(run.usage))],
  ["Cost", "figure", (run) => dollars(run.usage.usd)],
  ["Time", "figure.minor", (run) => duration(run.usage.seconds)],
  ["Started", "started", (run) => moment(run.started)],
];

export function runsPage(root, query, signal) {
  const wanted = {
    q: query.get("q") ?? "",
    group: query.get("group") ?? "",
    page: query.get("page") ?? "",
  };
  let picked = query.getAll("pick").slice(0, 2);
  let asking, latest, typing;
  let returning = link([], wanted) === link([], listPlace.query) && { ...listPlace };

  const [problems, tabs, body] = [
    h("div"),
    h("span.tabs"),
    h("div", h("p.empty", "Reading the runs…")),
  ];
  const compare = h("button.primary", { onclick: () => go(["compare", ...picked]) });
  const search = h("input", {
    type: "search",
    value: wanted.q,
    placeholder: "Search by task, model, id or prompt",
    "aria-label": "Search the runs",
    oninput: () => {
      clearTimeout(typing);
      typing = setTimeout(() => signal.aborted || ask({ q: search.value, page: "" }), 100);
    },
  });

  function ask(changes) {
    listPlace.query = Object.assign(wanted, changes);
    remember(wanted);
    asking?.abort();
    asking = new AbortController();
    const show = (answer) => JSON.stringify(answer) !== JSON.stringify(latest) && draw(answer);
    const refused = (reason) => fill(problems, notice("error", reason));
    latest = null;
    const { signal } = asking;
    poll(signal, () => listRuns(wanted, signal), show, refused);
  }

  function pick(name) {
    picked = picked.includes(name)
      ? picked.filter((other) => other !== name)
      : [...picked, name].slice(-2);
    showPicked();
  }

  function showPicked() {
    for (const box of body.querySelectorAll("input")) box.checked = picked.includes(box.value);
    compare.disabled = picked.length < 2;
    fill(compare, ["Tick two runs to compare", "Tick one more run", "Compare"][picked.length]);
  }

  function draw(answer) {
    if (String(answer.problems) !== String(latest?.problems)) fill(problems, unreadable(answer));
    latest = answer;
    refill(
      tabs,
      Object.entries(GROUPS).map((group) => tab(group, answer.counts)),
    );
    refill(body, answer.runs.length ? [table(answer.runs, pick), pager(answer)] : nothing(answer));
    showPicked();
    if (returning) {
      const links = [...body.querySelectorAll("a")];
      links.find((one) => one.dataset.key === returning.run)?.focus({ preventScroll: true });
      scrollTo(0, returning.scroll);
      returning = null;
    }
  }

  function tab([group, title], counts) {
    const number = group ? (counts[group] ?? 0) : Object.values(counts).reduce((a, b) => a + b, 0);
    const pressed = group === wanted.group;
    const attributes = {
      "aria-pressed": String(pressed),
      "data-key": title,
      onclick: () => ask({ group, page: "" }),
    };
    return (
      (number > 0 || pressed || !group) &&
      h("button", attributes, title, " ", h("small", count(number)))
    );
  }

  function pager({ page, pages }) {
    const turn = (title, to) => {
      const disabled = to < 1 || to > pages;
      return h("button", { disabled, "data-key": title, onclick: () => ask({ page: to }) }, title);
    };
    const where = h("span.aside", `Page ${count(page)} of ${count(pages)}`);
    return pages > 1 && h("footer", where, turn("Newer", page - 1), turn("Older", page + 1));
  }

  function move(by) {
    const links = [...body.querySelectorAll("a")];
    const at = links.findIndex((one) => one.closest("tr").contains(document.activeElement));
    links[Math.max(at + by, 0)]?.focus();
  }

  const head = h("header", tabs, h("label.search", icon("search"), search), compare);
  setTrail();
  fill(
    root,
    h("h1", "Runs"),
    problems,
    h("section.card.runs", { "aria-label": "Runs" }, head, body),
  );
  showPicked();
  signal.addEventListener("abort", () => asking.abort());
  const leave = ({ target }) => {
    Object.assign(listPlace, { scroll: scrollY, run: target.dataset.key });
    history.replaceState(null, "", link([], wanted)); // the browser's Back returns to this
  };
  root.addEventListener("click", (event) => event.target.matches("a") && leave(event), { signal });
  ask({});
  return {
    j: () => move(1),
    k: () => move(-1),
    x: () => document.activeElement.closest("tr")?.querySelector("input").click(),
    c: () => compare.click(),
    "/": () => search.focus(),
  };
}

function table(runs, pick) {
  const row = (run) => {
    const { name } = run;
    const box = {
      type: "checkbox",
      value: name,
      "data-key": `pick ${name}`,
      "aria-label": `Compare ${name}`,
    };
    return h(
      "tr",
      h("td.pick", h("input", { ...box, onchange: () => pick(name) })),
      h(
        "td.task",
        h("a", { href: link(["run", name]), "data-key": name }, run.task || name),
        h("span.preview", `${run.model} · ${run.strategy} · ${run.id}`),
      ),
      COLUMNS.map(([, style, of]) => h(`td.${style}`, of(run))),
    );
  };
  const titles = COLUMNS.map(([title, style]) => h(`th.${style}`, { scope: "col" }, title));
  const head = h("tr", h("td.pick"), h("th", { scope: "col" }, "Task"), titles);
  return h("table", h("thead", head), h("tbody", runs.map(row)));
}

function nothing({ stored }) {
  if (stored) return h("p.empty", "No run matches.");
  return h(
    "p.empty",
    "No runs yet. Start one with ",
    h("code", "planloop run TASK"),
    " and it will appear here.",
  );
}

function unreadable({ unreadable: number, problems }) {
  const summary = `${counted(number, "trace")} cannot be read`;
  return (
    number > 0 &&
    notice(
      "warning",
      folded(summary, () => problems.map((text) => h("p", text))),
    )
  );
}
