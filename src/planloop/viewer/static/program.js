// A run's programs. Each line tells what became of its calls, and leads to them.

import { card, fill, h, refill } from "viewer/dom.js";
import { count, counted } from "viewer/format.js";
import { listing, longText } from "viewer/text.js";

const UNENDED = { running: "no end yet", paused: "paused", cut: "cut short" };

export class ProgramPanel {
  #tabs = h("span.tabs");
  #ending = h("span.ending");
  #frame = h("div.scrolls", { tabindex: -1, onkeydown: (event) => this.#key(event) });
  #said = h("div.printed", { tabindex: 0, role: "group", "aria-label": "Error and output" });
  #programs = [];
  #program = null;
  #current = null;

  /** `chosen` is given a program's step, and `chosenLine` that and a line's number. */
  constructor(trace, chosen, chosenLine) {
    Object.assign(this, { trace, chosen, chosenLine });
    const head = h("header", h("h2", "Program"), this.#tabs, this.#ending);
    this.element = card("program", "Program", head, this.#frame, this.#said);
  }

  draw() {
    this.#programs = this.trace.steps.filter((step) => step.code);
    this.element.hidden = !this.#programs.length;
    this.element.classList.toggle("several", this.#programs.length > 1);
    const kept = this.#programs.find(({ id }) => id === this.#program?.id);
    if (this.#programs.length) this.#show(kept ?? this.#programs[0]);
  }

  /** Show the program that a step belongs to, and mark its line. */
  follow(step) {
    while (step && step.program == null) step = this.trace.step(step.parent);
    const program = step && this.trace.step(step.program);
    if (program && program !== this.#program) this.#show(program);
    this.#current = step?.line;
    const line = this.#markCurrent();
    if (!line) return;
    const frame = this.#frame;
    const lowest = line.offsetTop + line.offsetHeight + 24 - frame.clientHeight;
    frame.scrollTop = Math.min(Math.max(frame.scrollTop, lowest), line.offsetTop - 24);
  }

  #show(program) {
    if (program.id !== this.#program?.id) this.#frame.scrollTop = 0;
    this.#program = program;
    // Only the sub-agent in view has tabs, since a loop may start hundreds.
    const near = this.#programs.filter(({ parent }) => parent == null || parent === program.parent);
    refill(this.#tabs, near.length > 1 && near.map((one) => this.#tab(one)));
    const ending = program.facts.ending ?? UNENDED[program.state];
    fill(this.#ending, h("span.tag", { "data-state": program.state }, ending));

    const own = this.trace.steps.filter((step) => step.program === program.id && step.line);
    const byLine = Map.groupBy(own, (step) => step.line);
    const waiting = waitingStep(this.trace);
    const decorate = (number) => {
      if (!byLine.has(number)) return {};
      const attributes = { "data-key": number, onclick: () => this.chosenLine(program, number) };
      const marks = [
        callMarks(byLine.get(number)),
        byLine.get(number).includes(waiting) && mark("paused", "waits here"),
        number === program.code.error_line && mark("error", "stopped here"),
      ];
      return { tag: "button", attributes, marks };
    };
    refill(this.#frame, listing(program, decorate));
    const said = Object.entries(program.texts);
    this.#said.hidden = !said.length;
    fill(
      this.#said,
      said.map(([title, text]) => h("div", { "data-title": title }, h("h3", title), longText(text))),
    );
    this.#markCurrent();
  }

  #tab(program) {
    const attributes = {
      "aria-pressed": String(program === this.#program),
      "data-key": program.id,
      onclick: () => this.chosen(program),
    };
    const { title, parent } = program;
    return h("button", attributes, parent == null ? title : `Sub-agent's ${title.toLowerCase()}`);
  }

  /** Only one line is a tab stop; the arrow keys reach the others. */
  #markCurrent() {
    const lines = [...this.#frame.querySelectorAll("button.line")];
    const current = lines.find((line) => Number(line.dataset.line) === this.#current);
    for (const line of lines) {
      line.tabIndex = line === (current ?? lines[0]) ? 0 : -1;
      line.setAttribute("aria-current", line === current);
    }
    return current;
  }

  #key(event) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const lines = [...this.#frame.querySelectorAll("button.line")];
    const next = by && !event.altKey && lines[lines.indexOf(event.target) + by];
    if (!next) return;
    event.preventDefault();
    next.focus();
  }
}

function waitingStep({ heading, steps }) {
  const questions = heading.status === "paused" ? steps.filter(({ kind }) => kind === "person") : [];
  return questions.sort((a, b) => a.id - b.id).at(-1);
}

const mark = (state, words) => h("span.tag", { "data-state": state }, words);

function callMarks(steps) {
  // A call that is made again after a resume replaces the first.
  const tools = steps.filter(({ kind }) => kind === "tool");
  const calls = [...new Map(tools.map((call) => [call.path, call])).values()];
  const some = (state, words, test) => {
    const { length } = calls.filter(test);
    return length > 0 && mark(state, calls.length > 1 ? `${count(length)} ${words}` : words);
  };
  return [
    calls.length > 0 && mark(null, counted(calls.length, "call")),
    some("error", "failed", ({ state }) => state === "error"),
    some("warning", "of unknown effect", ({ effect }) => effect === "unknown"),
    some("running", "running", ({ state }) => state === "running"),
  ];
}
