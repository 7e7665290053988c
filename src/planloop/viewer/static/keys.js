// Keyboard shortcuts, and the dialog that lists them.

import { h } from "viewer/dom.js";
import { icon } from "viewer/icons.js";
import { switchTheme } from "viewer/theme.js";

const MEANINGS = {
  j: "Next row",
  k: "Previous row",
  n: "Next problem, or next difference",
  "/": "Search",
  x: "Tick a run",
  c: "Compare the ticked runs",
  u: "Up to the list of runs",
  t: "Light or dark",
  "?": "This list",
};

let shortcuts = {};

export function setShortcuts(ofPage) {
  shortcuts = { ...ofPage, t: switchTheme, "?": showHelp };
}

export function helpButton() {
  const label = "Keyboard shortcuts";
  return h("button.quiet", { onclick: showHelp, "aria-label": label, title: label }, icon("keys"));
}

function showHelp() {
  const keys = Object.entries(MEANINGS).filter(([key]) => shortcuts[key]);
  const dialog = h(
    "dialog.help",
    { "aria-label": "Keyboard shortcuts", onclose: () => dialog.remove() },
    h("h2", "Keyboard shortcuts"),
    h(
      "dl",
      keys.map(([key, meaning]) => [h("dt", h("kbd", key)), h("dd", meaning)]),
    ),
    h("button", { onclick: () => dialog.close() }, "Close"),
  );
  document.body.append(dialog);
  dialog.showModal();
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input[type=search]")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const busy =
    event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]");
  if (busy || !shortcuts[event.key]) return;
  event.preventDefault();
  shortcuts[event.key]();
});
