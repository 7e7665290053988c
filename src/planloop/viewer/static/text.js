// Long texts, images and listings of code, shown so that a huge one cannot hang the page.

import { fill, h, visible } from "viewer/dom.js";
import { count, counted } from "viewer/format.js";

const FIRST = 20_000;
const MORE = 200_000;

export function longText(text) {
  let shown = FIRST;
  const body = h("pre", text.slice(0, shown));
  if (text.length <= shown) return body;
  const label = () => `Show more (${count(text.length - shown)} characters left)`;
  const onclick = () => {
    body.append(visible(text.slice(shown, (shown += MORE))));
    if (shown < text.length) fill(more, label());
    else more.remove();
  };
  const more = h("button.more", { onclick }, label());
  return [body, more];
}

/** `text` is a function, since a whole prompt is costly to put together. */
export function copyButton(what, text) {
  const onclick = async () => {
    try {
      await navigator.clipboard.writeText(text());
      fill(button, "Copied");
    } catch {
      fill(button, "Not allowed");
    }
    setTimeout(() => fill(button, "Copy"), 1500);
  };
  const button = h("button.quiet", { onclick, "aria-label": `Copy the ${what}` }, "Copy");
  return button;
}

/** A closed section, whose contents are made when it is first opened. */
export function folded(summary, contents) {
  const ontoggle = () => body.hasChildNodes() || fill(body, contents());
  const body = h("div");
  return h("details", { ontoggle }, h("summary", summary), body);
}

export function pictures(trace, ids) {
  return ids.map((id) => picture(trace, id));
}

/** `overlay` makes what is drawn over it. */
export function picture(trace, id, overlay) {
  const image = () => {
    const plain = h("img", { src: trace.image(id), alt: "An image from this step", loading: "lazy" });
    return overlay ? h("span.marked", plain, overlay()) : plain;
  };
  const onclick = () => {
    const close = () => dialog.close();
    const dialog = h("dialog.enlarged", { onclick: close, onclose: () => dialog.remove() }, image());
    document.body.append(dialog);
    dialog.showModal();
  };
  return h("button.picture", { onclick, "aria-label": "Enlarge the image" }, image());
}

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
