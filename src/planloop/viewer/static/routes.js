// Addresses within the page, such as `#/run/NAME?step=12`, and the trail that shows where one is.

import { fill, h, visible } from "viewer/dom.js";
import { saved } from "viewer/source.js";

let pending;

/** The list of runs as the user left it: its query, how far it was scrolled, and the run opened. */
export const listPlace = { query: {}, scroll: 0, run: null };

export function link(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "");
  const search = given.length ? `?${new URLSearchParams(given)}` : "";
  return `#/${parts.map((part) => encodeURIComponent(part.toWellFormed())).join("/")}${search}`;
}

export function go(parts) {
  location.hash = link(parts, parts.length ? {} : listPlace.query);
}

export function route() {
  const [path, search] = location.hash.slice(2).split("?");
  const query = new URLSearchParams(search);
  try {
    return { parts: path.split("/").filter(Boolean).map(decodeURIComponent), query };
  } catch {
    return { parts: [], query };
  }
}

/** Put a selection in the address, for a reload to find. Browsers limit how often that is done. */
export function remember(query) {
  const from = location.hash;
  clearTimeout(pending);
  pending = setTimeout(() => {
    if (location.hash === from) history.replaceState(null, "", link(route().parts, query));
  }, 200);
}

export function setTrail(here, title = here) {
  const runs = !saved && h("a", { href: link([], listPlace.query) }, "Runs");
  fill(document.getElementById("trail"), runs, here && h("span", { "aria-current": "page" }, here));
  document.title = `${visible((title ?? "Runs").slice(0, 80))} · planloop`;
}
