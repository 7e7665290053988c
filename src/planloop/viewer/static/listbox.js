// A list with one selected row. Only the rows in sight exist, so its length costs nothing.

import { fill, h } from "viewer/dom.js";

const ROW = 52;
const SPARE = 8;

export class Listbox {
  items = [];
  #selected = null;
  #rows = h("div.rows", { role: "presentation" });
  #shown = new Map();

  /** Each item has an `id`. `draw` gives a row's contents, and `chosen` hears of each selection.
   *
   * `picked` hears of those that the user made.
   */
  constructor({ label, draw, chosen, picked }) {
    Object.assign(this, { draw, chosen, picked });
    const attributes = {
      role: "listbox",
      tabindex: 0,
      "aria-label": label,
      style: { "--row": `${ROW}px` },
      onscroll: () => this.#paint(),
      onkeydown: (event) => this.#key(event),
    };
    this.element = h("div.listbox", attributes, this.#rows);
    new ResizeObserver(() => this.#paint()).observe(this.element);
  }

  get index() {
    return this.items.findIndex((item) => item.id === this.#selected);
  }

  show(items) {
    this.items = items;
    this.#rows.style.height = `${items.length * ROW}px`;
    this.#shown.clear();
    fill(this.#rows);
    this.#paint();
  }

  select(id) {
    this.#selected = id;
    const { index, element } = this;
    if (index < 0) return;
    const lowest = (index + 1) * ROW - element.clientHeight;
    element.scrollTop = Math.min(Math.max(element.scrollTop, lowest), index * ROW);
    this.#paint();
    this.chosen(this.items[index]);
  }

  move(by) {
    const item = this.items[Math.min(Math.max(this.index + by, 0), this.items.length - 1)];
    if (item) this.#goTo(item);
  }

  /** Select the next row that passes `test`, going round at the end. */
  seek(test) {
    const next = this.index + 1;
    const item = [...this.items.slice(next), ...this.items.slice(0, next)].find(test);
    if (item) this.#goTo(item);
  }

  /** Scroll the window too, since the list may reach past it. */
  #goTo(item) {
    this.select(item.id);
    this.picked?.();
    this.#shown.get(this.index)?.scrollIntoView({ block: "nearest" });
  }

  #press(item) {
    this.select(item.id);
    addEventListener("pointerup", () => this.picked?.(), { once: true });
  }

  #key(event) {
    const page = Math.max(Math.floor(this.element.clientHeight / ROW) - 1, 1);
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page };
    const by = { ...moves, End: Infinity, Home: -Infinity }[event.key];
    if (!by || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.move(by);
  }

  #paint() {
    const { element, items, index: selected } = this;
    const first = Math.max(Math.floor(element.scrollTop / ROW) - SPARE, 0);
    const end = Math.min(first + Math.ceil(element.clientHeight / ROW) + 2 * SPARE, items.length);
    for (const [index, row] of this.#shown) {
      if (index >= first && index < end) continue;
      row.remove();
      this.#shown.delete(index);
    }
    // Rows in sight stay put, or a click that spans a scroll would be lost.
    for (let index = end - 1; index >= first; index--) {
      if (!this.#shown.has(index)) {
        this.#shown.set(index, this.#row(index));
        this.#rows.insertBefore(this.#shown.get(index), this.#shown.get(index + 1) ?? null);
      }
      this.#shown.get(index).setAttribute("aria-selected", index === selected);
    }
    if (this.#shown.has(selected)) element.setAttribute("aria-activedescendant", `row-${selected}`);
    else element.removeAttribute("aria-activedescendant");
  }

  #row(index) {
    const item = this.items[index];
    const attributes = {
      id: `row-${index}`,
      role: "option",
      "aria-posinset": index + 1,
      "aria-setsize": this.items.length,
      style: { top: `${index * ROW}px` },
      // A live run may redraw the row before the button is let go. A finger may mean to scroll.
      onpointerdown: (event) => event.pointerType === "mouse" && this.#press(item),
      onclick: (event) => event.pointerType === "mouse" || this.#goTo(item),
    };
    return h("div.row", attributes, this.draw(item));
  }
}
