// The keyboard shortcuts, their help, and the switch between light and dark.

import { h, icon } from "viewer/dom.js";

const KEY = "planloop-theme";
const { dataset } = document.documentElement;

function switchTheme() {
  const dark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  stored((storage) => storage.setItem(KEY, dataset.theme));
}

export function themeButton() {
  dataset.theme = stored((storage) => storage.getItem(KEY)) ?? "";
  const label = "Switch between light and dark";
  return h(
    "button.quiet",
    { onclick: switchTheme, "aria-label": label, title: label },
    icon("theme"),
  );
}

function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // a browser may deny storage to a saved page
  }
}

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
    if (event.key !== "Escape") return;
    event.target.value = "";
    event.target.dispatchEvent(new Event("input"));
    event.target.blur();
    return;
  }
  const busy =
    event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]");
  if (busy || !shortcuts[event.key]) return;
  event.preventDefault();
  shortcuts[event.key]();
});
