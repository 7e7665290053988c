// The button for light and dark. Until it is pressed, the page follows the system.

import { h } from "viewer/dom.js";
import { icon } from "viewer/icons.js";

const KEY = "planloop-theme";
const { dataset } = document.documentElement;

export function switchTheme() {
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
