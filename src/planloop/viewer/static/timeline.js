// The steps of a run in order. Loops are folded, so that a call that went differently stands out.

import { isProblem, stepInBrief } from "viewer/badges.js";
import { card, fill, h, icon } from "viewer/dom.js";
import { count, counted, duration } from "viewer/format.js";
import { Listbox } from "viewer/listbox.js";

const LONG = 8;
const KEPT = 3;

const groupOf = ({ program, line, kind, loop, state, effect, error_kind }) =>
  loop && program != null ? [program, line, kind, loop, state, effect, error_kind].join() : null;

/** Of many like steps from one line, keep the first few and put one row in place of the rest.
 *
 * `open` holds the ids of steps that must stay in sight.
 */
function foldLoops(steps, open) {
  const folds = new Map();
  for (const [group, members] of Map.groupBy(steps, groupOf)) {
    if (group === null || members.length <= LONG) continue;
    const rest = members.slice(KEPT).filter(({ id }) => !open.has(id));
    const fold = foldOf(group, rest);
    for (const { id } of rest) folds.set(id, fold);
  }
  const hidden = new Set();
  return steps.flatMap((step) => {
    const fold = folds.get(step.id);
    if (!fold && !hidden.has(step.parent)) return [step];
    const first = fold?.members[0] === step && !hidden.has(step.parent);
    hidden.add(step.id);
    return first ? [fold] : [];
  });
}

function foldOf(group, members) {
  const [first] = members;
  const what = {
    tool: `calls of ${first.loop}`,
    person: `approvals of ${first.loop}`,
    sample: first.loop === "sleep" ? "sleeps" : `${first.loop} readings`,
  };
  const timed = members.filter(({ seconds }) => seconds != null);
  return {
    ...first,
    id: `more ${group}`,
    title: `${count(members.length)} more ${what[first.kind]}`,
    preview: `The last: ${members.at(-1)[first.kind === "tool" ? "title" : "preview"]}`,
    seconds: timed.length ? timed.reduce((sum, { seconds }) => sum + seconds, 0) : null,
    members,
    facts: {},
    texts: {},
    images: [],
    click: null,
  };
}

export class Timeline {
  #total = h("span.aside", { role: "status" });
  #empty = h("p.empty", { hidden: true }, "No step matches.");
  #span = 1;
  #lift = h("button.only", { hidden: true, onclick: () => this.#showEverything() });
  /** A test for the only steps to show, along with those inside them. */
  #only = null;
  #selected = null;

  constructor(trace, chosen, picked) {
    this.trace = trace;
    this.list = new Listbox({
      label: "Steps",
      draw: (step) => this.#row(step),
      picked,
      chosen: (step) => {
        this.#selected = step.id;
        chosen(step);
      },
    });
    const oninput = () => this.#filterAndSelect();
    const onkeydown = (event) => event.key === "Enter" && this.list.element.focus();
    const label = "Filter steps";
    this.search = h("input", {
      type: "search",
      placeholder: label,
      "aria-label": label,
      oninput,
      onkeydown,
    });
    this.problems = h("input", { type: "checkbox", oninput });
    const head = h(
      "header",
      h("h2", "Timeline"),
      this.#total,
      this.#lift,
      h("label.check", this.problems, "Problems"),
      h("label.search", icon("search"), this.search),
    );
    this.element = card("timeline", "Timeline", head, this.#empty, this.list.element);
  }

  draw() {
    const { steps } = this.trace;
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const only = this.#only;
    const listed = steps.filter(
      (step) =>
        (!only || this.#withHolders(step.id).some(only)) &&
        (!this.problems.checked || isProblem(step)),
    );
    // A prompt repeats the results before it, so prompts count only if nothing else matches.
    let shown = listed.filter((step) => this.#holds(step, words));
    if (!shown.length) shown = listed.filter((step) => this.#asks(step, words));
    const open = new Set(this.#withHolders(this.#selected).map(({ id }) => id));
    this.#lift.hidden = !only;
    this.#span = steps.reduce((most, step) => Math.max(most, step.at + step.seconds), 1e-6);
    const some = shown.length < steps.length ? `${count(shown.length)} of ` : "";
    fill(this.#total, some, counted(steps.length, "step"));
    this.#empty.hidden = shown.length > 0;
    this.list.show(only || words.length ? shown : foldLoops(shown, open));
  }

  /** Select a step, taking it out of a folded loop. */
  select(id) {
    this.#selected = id;
    if (!this.#lists(id)) this.draw();
    this.list.select(id);
  }

  /** Select a step, lifting a filter that hides it. */
  reveal(id) {
    if (!this.#lists(id)) this.#filter(null);
    this.select(id);
    this.list.picked();
  }

  /** List only what one line of a program did. */
  showLine(program, line) {
    this.#showOnly(`Line ${line}`, (step) => step.program === program.id && step.line === line);
  }

  /** List the steps that a folded row stands for. */
  unfold({ members }) {
    const ids = new Set(members.map(({ id }) => id));
    this.#showOnly("Loop", ({ id }) => ids.has(id));
  }

  #showOnly(name, test) {
    fill(this.#lift, `${name} ×`);
    this.#lift.setAttribute("aria-label", `${name} only. Show every step`);
    this.#filter(test);
    this.list.select(this.list.items[0].id);
  }

  #showEverything() {
    this.#filter(null);
    this.list.select(this.#selected);
    this.list.element.focus();
  }

  #filter(only) {
    this.#only = only;
    this.search.value = "";
    this.problems.checked = false;
    this.draw();
  }

  #lists(id) {
    return this.list.items.some((step) => step.id === id);
  }

  #withHolders(id) {
    const step = this.trace.step(id);
    return step ? [step, ...this.#withHolders(step.parent)] : [];
  }

  #filterAndSelect() {
    this.draw();
    const { items, index } = this.list;
    if (items.length) this.list.select(items[Math.max(index, 0)].id);
  }

  #holds(step, words) {
    if (!words.length) return true;
    const reply = step.call?.reply ? this.trace.message(step.call.reply) : { calls: [] };
    const tags = [step.tag, step.error_kind, step.effect === "unknown" ? "effect unknown" : ""];
    const state = step.state === "error" ? "error failed" : "";
    const said = [reply.content, ...reply.calls];
    const parts = [step.kind, step.label, step.title, state, ...tags, ...said];
    const texts = [step.texts, step.facts, step.code?.lines ?? []].flatMap(Object.values);
    step.searched ??= [...parts, ...texts].join(" ").toLowerCase();
    return words.every((word) => step.searched.includes(word));
  }

  /** Whether what a model call added to its prompt has these words. */
  #asks(step, words) {
    const added = (step.call?.messages ?? []).map((id) => this.trace.message(id).content);
    const text = `${step.searched} ${added.join(" ").toLowerCase()}`;
    return words.every((word) => text.includes(word));
  }

  #row(step) {
    if (step.seconds == null) return stepInBrief(step);
    const share = (seconds) => `${(100 * seconds) / this.#span}%`;
    const style = { left: `min(${share(step.at)}, 100% - 3px)`, width: share(step.seconds) };
    const bar = h("span.track", h("span.span", { "data-kind": step.kind, style }));
    return [stepInBrief(step), h("span.timing", duration(step.seconds), bar)];
  }
}
