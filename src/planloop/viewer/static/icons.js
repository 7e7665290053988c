// Line drawings on a grid of 16.

import { svg } from "viewer/dom.js";

const PATHS = {
  model: "M8 2l1.6 4.4L14 8l-4.4 1.6L8 14l-1.6-4.4L2 8l4.4-1.6z",
  tool: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  program: "M5 4.5L1.5 8 5 11.5M11 4.5L14.5 8 11 11.5M9.2 3L6.8 13",
  sample: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3l2 1.5",
  plan: "M2 6h4v4H2zM10 2h4v4h-4zM10 10h4v4h-4zM6 8h2M10 4H8v8h2",
  repair: "M13 8a5 5 0 1 1-1.6-3.7M12 1.8v3h-3",
  person: "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5zM3 13.5c.5-4.5 9.5-4.5 10 0",
  resume: "M5 3l8 5-8 5z",
  note: "M4 14V2.5h8l-2 3 2 3H4",
  ok: "M3.5 8.5l3 3 6-7",
  error: "M4 4l8 8M12 4l-8 8",
  warning: "M8 3v6M8 12.5v.1",
  plain: "M4.5 8h7",
  paused: "M6 4v8M10 4v8",
  running: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3l2 1.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5L14 14",
  theme: "M13.5 9.5a5.8 5.8 0 0 1-7-7 5.8 5.8 0 1 0 7 7z",
  keys: "M1.5 4h13v8h-13zM4.5 6.8h.1M8 6.8h.1M11.5 6.8h.1M5.5 9.5h5",
};

export function icon(name) {
  const path = svg("path", { d: PATHS[name] ?? PATHS.note });
  return svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, path);
}
