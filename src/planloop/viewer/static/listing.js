// A program's text, with its lines numbered.

import { h } from "viewer/dom.js";
import { counted } from "viewer/format.js";

const MOST_LINES = 2000;
const MOST_CHARACTERS = 5000;

/** One line. `tag` and `attributes` are its element's, and `marks` stand at its end. */
export function codeLine(program, number, { tag = "div", attributes, marks } = {}) {
  const text = program.code.lines[number - 1] ?? "";
  const shown = text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}…` : text;
  return h(
    `${tag}.line`,
    { "data-line": number, "data-failed": number === program.code.error_line, ...attributes },
    h("span.number", number),
    h("code", shown),
    marks && h("span.marks", marks),
  );
}

/** `decorate` gives the options for `codeLine`, from a line's number. */
export function listing(program, decorate = () => ({})) {
  const { length } = program.code.lines;
  const lines = Array.from({ length: Math.min(length, MOST_LINES) }, (_, index) =>
    codeLine(program, index + 1, decorate(index + 1)),
  );
  const rest = length - lines.length;
  return h("div.listing", lines, rest > 0 && h("p.aside", `and ${counted(rest, "more line")}`));
}
