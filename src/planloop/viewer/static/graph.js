// A run's plans as graphs. A step stands to the right of those that it waits for.

import { card, h, icon, refill, svg } from "viewer/dom.js";

const [WIDTH, HEIGHT, ACROSS, DOWN, MARGIN] = [176, 62, 40, 14, 16];
const STATES = new Map([
  ["waiting", ["plain", "not run"]],
  ["running", ["running", "no result yet"]],
  ["ok", ["ok", "done"]],
  ["reused", ["ok", "reused"]],
  ["empty", ["warning", "empty"]],
  ["skipped", ["plain", "skipped"]],
  ["paused", ["paused", "paused"]],
  ["cut", ["warning", "cut short"]],
]);

export class PlanGraph {
  #tabs = h("span.tabs");
  #canvas = h("div.canvas", { onkeydown: (event) => this.#key(event) });
  #frame = h("div.scrolls", this.#canvas);
  #plans = [];
  #plan = null;
  #current = null;

  constructor(trace, chosen) {
    Object.assign(this, { trace, chosen });
    const key = (name, words) => h("span", h(`i.${name}`), words);
    const legend = h("span.legend", key("uses", "uses its result"), key("after", "runs after it"));
    const head = h("header", h("h2", "Plan"), this.#tabs, legend);
    this.element = card("graph", "Plan", head, this.#frame);
  }

  draw() {
    this.#plans = this.trace.steps.filter((step) => step.nodes?.length);
    this.element.hidden = !this.#plans.length;
    const kept = this.#plans.find((plan) => plan.id === this.#plan?.id);
    if (this.#plans.length) this.#show(kept ?? this.#plans[0]);
  }

  /** Show the plan that a step belongs to, and mark its node. */
  follow(step) {
    while (step && !step.label && !step.nodes) step = this.trace.step(step.parent);
    const plan = this.#plans.find(({ id }) => id === (step?.nodes ? step.id : step?.plan));
    if (plan) this.#show(plan);
    this.#current = plan ? step.label : null;
    const node = this.#markCurrent();
    if (!node) return;
    const frame = this.#frame;
    const within = (now, start, size, room) =>
      Math.min(Math.max(now, start + size + MARGIN - room), start - MARGIN);
    frame.scrollLeft = within(frame.scrollLeft, node.offsetLeft, WIDTH, frame.clientWidth);
    frame.scrollTop = within(frame.scrollTop, node.offsetTop, HEIGHT, frame.clientHeight);
  }

  #show(plan) {
    const tab = (one) => {
      const pressed = String(one === plan);
      const attributes = {
        "aria-pressed": pressed,
        "data-key": one.id,
        onclick: () => this.chosen(one.id),
      };
      return h(
        "button",
        attributes,
        one.parent == null ? one.title : `Sub-agent's ${one.title.toLowerCase()}`,
      );
    };
    refill(this.#tabs, this.#plans.length > 1 && this.#plans.map(tab));
    if (plan === this.#plan) return;
    this.#plan = plan;
    const places = arrange(plan.nodes);
    const most = (axis) => Math.max(...[...places.values()].map((place) => place[axis]));
    this.#canvas.style.width = `${most("x") + WIDTH + MARGIN}px`;
    this.#canvas.style.height = `${most("y") + HEIGHT + MARGIN}px`;
    const edges = plan.nodes.flatMap((node) => {
      const from = (kind) => (other) => edge(kind, places.get(other), places.get(node.id));
      return [...node.after.map(from("after")), ...node.needs.map(from("uses"))];
    });
    const nodes = plan.nodes.map((node) => this.#node(node, places.get(node.id)));
    refill(this.#canvas, svg("svg", { "aria-hidden": "true" }, edges), nodes);
    this.#markCurrent();
  }

  #node(node, { x, y }) {
    const repaired = node.repair === "repaired";
    const [state, word] = STATES.get(repaired ? "ok" : node.state) ?? ["error", "failed"];
    const remark =
      node.repair ?? (node.condition === false ? "condition false" : state !== "ok" && word);
    const waits = [
      node.needs.length && `uses ${node.needs}`,
      node.after.length && `after ${node.after}`,
    ];
    const attributes = {
      "data-key": node.id,
      "data-state": state,
      "data-repair": node.repair,
      title: `${node.tool}: ${node.args}`,
      "aria-description": [remark || word, ...waits]
        .filter(Boolean)
        .join(", "),
      style: { left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` },
      onclick: () => this.chosen(node.step ?? this.#plan.id),
    };
    const times = node.each && h("span.tag", `×${node.calls ?? "n"}`);
    return h(
      "button.node",
      attributes,
      h(
        "span.title",
        h("span.label", node.id),
        h("span.name", node.tool),
        times,
        h("span.sign", icon(state)),
      ),
      h("span.preview", node.args),
      (remark || node.state === "reused") && h("span.remark", remark || word),
    );
  }

  /** Only one node is a tab stop; the arrow keys reach the others. */
  #markCurrent() {
    const nodes = [...this.#canvas.querySelectorAll(".node")];
    const current = nodes.find((node) => node.dataset.key === this.#current);
    for (const node of nodes) {
      node.tabIndex = node === (current ?? nodes[0]) ? 0 : -1;
      node.setAttribute("aria-current", node === current);
    }
    return current;
  }

  #key(event) {
    const forward = { ArrowRight: true, ArrowDown: true, ArrowLeft: false, ArrowUp: false }[
      event.key
    ];
    if (forward === undefined || event.altKey) return;
    event.preventDefault();
    const next = forward ? event.target.nextElementSibling : event.target.previousElementSibling;
    if (next?.matches(".node")) next.focus();
  }
}

function arrange(nodes) {
  const filled = [];
  const place = ({ id, column }) => {
    const row = (filled[column] = (filled[column] ?? -1) + 1);
    return [id, { x: MARGIN + column * (WIDTH + ACROSS), y: MARGIN + row * (HEIGHT + DOWN) }];
  };
  return new Map(nodes.map(place));
}

function edge(kind, from, to) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x - 2, to.y + HEIGHT / 2];
  const bend = (x, y, toX, toY) => `C${(x + toX) / 2} ${y} ${(x + toX) / 2} ${toY} ${toX} ${toY}`;
  // An edge that passes a column keeps to the gap between two rows, and so behind no node.
  const [lane, enter, leave] = [from.y + HEIGHT + DOWN / 2, x1 + ACROSS - 10, x2 - ACROSS + 6];
  const route =
    x2 - x1 > ACROSS
      ? `${bend(x1, y1, enter, lane)}H${leave}${bend(leave, lane, x2 - 6, y2)}`
      : bend(x1, y1, x2 - 6, y2);
  const head = svg("path.head", { d: `M${x2 - 6} ${y2 - 4}l6 4-6 4z` });
  return svg(`g.${kind}`, svg("path", { d: `M${x1} ${y1}${route}` }), head);
}
