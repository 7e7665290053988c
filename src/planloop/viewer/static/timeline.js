// The steps of a run in order, with a filter and a bar for the time that each took.

import { card, fill, h } from "viewer/dom.js";
import { count, counted, duration } from "viewer/format.js";
import { icon } from "viewer/icons.js";
import { Listbox } from "viewer/listbox.js";
import { isProblem, stepInBrief } from "viewer/step.js";

export class Timeline {
  #total = h("span.aside", { role: "status" });
  #empty = h("p.empty", { hidden: true }, "No step matches.");
  #span = 1;

  constructor(trace, chosen) {
    this.trace = trace;
    this.list = new Listbox({ label: "Steps", draw: (step) => this.#row(step), chosen });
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
      h("label.check", this.problems, "Problems"),
      h("label.search", icon("search"), this.search),
    );
    this.element = card("timeline", "Timeline", head, this.#empty, this.list.element);
  }

  draw() {
    const { steps } = this.trace;
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const shown = steps.filter(
      (step) => (!this.problems.checked || isProblem(step)) && this.#holds(step, words),
    );
    this.#span = steps.reduce((most, step) => Math.max(most, step.at + step.seconds), 1e-6);
    const some = shown.length < steps.length ? `${count(shown.length)} of ` : "";
    fill(this.#total, some, counted(steps.length, "step"));
    this.#empty.hidden = shown.length > 0;
    this.list.show(shown);
  }

  /** Select a step, lifting a filter that hides it. */
  reveal(id) {
    if (!this.list.items.some((step) => step.id === id)) {
      this.search.value = "";
      this.problems.checked = false;
      this.draw();
    }
    this.list.select(id);
  }

  #filterAndSelect() {
    this.draw();
    const { items, index } = this.list;
    if (items.length) this.list.select(items[Math.max(index, 0)].id);
  }

  #holds(step, words) {
    if (!words.length) return true;
    const reply = step.call?.reply ? this.trace.message(step.call.reply) : { calls: [] };
    const parts = [step.kind, step.label, step.title, step.tag, reply.content, ...reply.calls];
    const texts = [...Object.values(step.texts), ...Object.values(step.facts)];
    step.searched ??= [...parts, ...texts].join(" ").toLowerCase();
    return words.every((word) => step.searched.includes(word));
  }

  #row(step) {
    if (step.seconds == null) return stepInBrief(step);
    const share = (seconds) => `${(100 * seconds) / this.#span}%`;
    const style = { left: `min(${share(step.at)}, 100% - 3px)`, width: share(step.seconds) };
    const bar = h("span.track", h("span.span", { "data-kind": step.kind, style }));
    return [stepInBrief(step), h("span.timing", duration(step.seconds), bar)];
  }
}
