// Small line drawings, each on a grid of 24 by 24.

const PATHS = {
  play: "M7 4.5v15l12-7.5z",
  pause: "M8 5v14M16 5v14",
  replay: "M4 4v5h5M4.5 9A8 8 0 1 1 4 13",
  eye: "M2 12s3.5-7 10-7 10 7 10 7-3.5 7-10 7S2 12 2 12zM12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  contrast: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 3v18M12 8h8M12 12h9M12 16h8",
  back: "M15 5l-7 7 7 7",
  forward: "M9 5l7 7-7 7",
  check: "M4.5 12.5l5 5 10-11",
  warning: "M12 3.5L2.5 20h19zM12 10v4.5M12 17.3v.2",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l5 5",
  lock: "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4",
  keyboard: "M2.5 6h19v12h-19zM7 14.5h10M6.5 10h.5M10 10h.5M13.5 10h.5M17 10h.5",
  close: "M6 6l12 12M18 6L6 18",
};

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [drawing, path] = [make("svg"), make("path")];
  drawing.setAttribute("viewBox", "0 0 24 24");
  drawing.setAttribute("aria-hidden", "true");
  drawing.classList.add("icon");
  path.setAttribute("d", PATHS[name]);
  drawing.append(path);
  return drawing;
}
