// Tokens for each model call, as stacked bars, and its cost where that is known.

import { card, fill, h, svg } from "viewer/dom.js";
import { compact, count, counted, dollars } from "viewer/format.js";

const [LEFT, RIGHT, TOP, BOTTOM, WIDEST] = [46, 14, 18, 24, 44];
const SERIES = {
  cached: (call) => Math.min(call.cached, call.input),
  input: (call) => Math.max(call.input - call.cached, 0),
  output: (call) => call.output ?? 0,
};

export const tallest = (trace) =>
  trace.modelCalls.reduce((most, { call }) => Math.max(most, call.input + call.output), 0);

export class TokenChart {
  #reading = h("span.aside");
  #calls = [];
  #selected = null;
  #ceiling = 0;
  #slot = 1;

  constructor(trace, chosen, title = "Tokens per call") {
    this.trace = trace;
    const under = (event) => {
      const x = event.clientX - this.plot.getBoundingClientRect().left - LEFT;
      return this.#calls[Math.floor(x / this.#slot)];
    };
    this.plot = h("div.plot", {
      onclick: (event) => under(event) && chosen(under(event).id),
      onpointermove: (event) => this.#read(under(event)),
      onpointerleave: () => this.#read(),
    });
    const legend = h(
      "span.legend",
      Object.keys(SERIES).map((name) => h("span", h(`i.${name}`), name)),
    );
    this.element = card(
      "chart",
      title,
      h("header", h("h2", title), legend),
      this.plot,
      this.#reading,
    );
    new ResizeObserver(() => this.#paint()).observe(this.plot);
  }

  /** Two charts that are given one `ceiling` have one scale. */
  draw(ceiling = tallest(this.trace)) {
    this.#calls = this.trace.modelCalls;
    this.#ceiling = ceiling;
    this.#paint();
  }

  follow(step) {
    this.#selected = step?.id;
    this.#paint();
  }

  #read(step = this.#calls.find(({ id }) => id === this.#selected)) {
    if (!step) return fill(this.#reading, counted(this.#calls.length, "model call"));
    const { input, output, usd } = step.call;
    const which = `Call ${count(this.#calls.indexOf(step) + 1)} (${step.title})`;
    const cost = usd ? `, ${dollars(usd)}` : "";
    return fill(this.#reading, `${which}: ${count(input)} in, ${count(output)} out${cost}`);
  }

  #paint() {
    const calls = this.#calls;
    const { clientWidth: width, clientHeight: height } = this.plot;
    this.#read();
    if (
      this.element.classList.toggle("blank", !calls.some(({ call }) => call.input || call.output))
    ) {
      const why = calls.length ? "The model reported no token counts." : "No reply from the model.";
      return fill(this.plot, h("p.empty", why));
    }
    if (!width) return;
    const tick = roundStep(this.#ceiling / 4);
    const ticks = Math.ceil(this.#ceiling / tick);
    const y = (tokens) => height - BOTTOM - (tokens / (ticks * tick)) * (height - TOP - BOTTOM);
    const slot = (this.#slot = (width - LEFT - RIGHT) / calls.length);
    const bar = slot < 4 ? slot : Math.min(slot * 0.7, WIDEST);
    const middle = (index) => LEFT + (index + 0.5) * slot;

    const grid = Array.from({ length: ticks + 1 }, (_, index) => [
      svg("path.grid", { d: `M${LEFT} ${y(index * tick)}H${width - RIGHT}` }),
      svg("text.left", { x: LEFT - 8, y: y(index * tick) + 4 }, compact(index * tick)),
    ]);
    // One path for a series keeps a thousand calls as cheap as three.
    const floors = calls.map(() => 0);
    const series = Object.entries(SERIES).map(([name, of]) => {
      const boxes = calls.map(({ call }, index) => {
        const [low, high] = [floors[index], (floors[index] += of(call))];
        return `M${middle(index) - bar / 2} ${y(low)}V${y(high)}h${bar}V${y(low)}z`;
      });
      return svg(`path.${name}`, { d: boxes.join("") });
    });
    const every = slot >= 24 ? 1 : roundStep(48 / slot);
    const labels = calls.map((step, index) => {
      const label = slot >= 64 ? step.title.slice(0, slot / 7) : count(index + 1);
      return (index + 1) % every === 0 && svg("text", { x: middle(index), y: height - 7 }, label);
    });
    // Output costs more than input, and cached input less, so the tallest need not be the dearest.
    const dearest = calls.reduce((most, { call }) => Math.max(most, call.usd ?? 0), 0);
    const dearestAt = calls.findIndex(({ call }) => call.usd === dearest);
    const costs = calls.map(({ call }, index) => {
      const isDearest = index === dearestAt;
      const place = { x: middle(index), y: y(floors[index]) - 4 };
      if (!call.usd || !(isDearest || slot >= 56)) return null;
      return svg(isDearest ? "text.dearest" : "text", place, dollars(call.usd));
    });
    const at = calls.findIndex(({ id }) => id === this.#selected);
    const band = Math.max(Math.min(slot, bar + 20), 3);
    const box = {
      x: middle(at) - band / 2,
      y: TOP - 6,
      width: band,
      height: y(0) - TOP + 6,
      rx: 4,
    };
    const label = `Tokens in each of ${counted(calls.length, "call")}, at most ${count(tallest(this.trace))}`;
    const attributes = { width, height, role: "img", "aria-label": label };
    const marked = at >= 0 && svg("rect.band", box);
    fill(this.plot, svg("svg", attributes, marked, grid, series, labels, costs));
  }
}

/** The least of 1, 2, 5, 10, 20 and so on that is not under `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}
