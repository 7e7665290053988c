// Starts the page that the address names.

import { comparePage } from "viewer/compare-page.js";
import { fill } from "viewer/dom.js";
import { helpButton, setShortcuts, themeButton } from "viewer/keys.js";
import { route } from "viewer/routes.js";
import { runPage } from "viewer/run-page.js";
import { runsPage } from "viewer/runs-page.js";
import { saved } from "viewer/source.js";

const root = document.getElementById("page");
let leaving;
history.scrollRestoration = "manual"; // the list finds its own place, once it has its rows

function open(signal) {
  const { parts, query } = route();
  const [page, ...names] = parts;
  if (saved) return runPage(root, saved.run.heading.id, query, signal);
  if (page === "run" && names.length === 1) return runPage(root, names[0], query, signal);
  if (page === "compare" && names.length === 2) return comparePage(root, names, signal);
  return runsPage(root, query, signal);
}

function start() {
  leaving?.abort();
  leaving = new AbortController();
  setShortcuts(open(leaving.signal));
}

fill(document.getElementById("tools"), helpButton(), themeButton());
addEventListener("hashchange", () => {
  start();
  root.focus({ preventScroll: true });
  scrollTo(0, 0);
});
start();
