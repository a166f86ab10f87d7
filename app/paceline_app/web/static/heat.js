// The heat map's cells, for readout.js. Each opens its series' trend at its commit, among too few for it to be thinned out.
"use strict";

function readHeatMap() {
  const map = document.querySelector(".heat-reader:not([data-drawn])");
  if (!map) return;
  const commits = JSON.parse(map.querySelector("script").textContent);
  const [points, lines] = [new Map(), new Map()];
  for (const strip of map.querySelectorAll(".strip")) {
    const link = strip.closest("tr").querySelector("a");
    let before;
    lines.set(strip, [...strip.querySelectorAll("rect")].map((cell) => {
      const at = Number(cell.getAttribute("x"));
      const tone = cell.classList[0];
      const point = {
        at, cell, strip, isMark: tone !== (before ?? tone), opens: "Open the trend", url: `${link.href}&last=200#${commits[at].sha}`,
        text: [cell.textContent, commits[at].about, strip.ariaLabel].filter(Boolean).join(" · "),
      };
      before = tone;
      points.set(cell, point);
      return point;
    }));
  }
  const readout = new Readout(map, [...lines.values()], (point) => {
    map.querySelector("rect.read")?.classList.remove("read");
    point?.cell.classList.add("read");
    if (document.activeElement.matches(".strip")) point?.strip.focus();
  });
  map.addEventListener("focusin", ({ target }) => target.matches(".strip:focus-visible") && readout.enter(lines.get(target)));
  map.addEventListener("click", ({ target }) => points.has(target) && readout.activate(points.get(target)));
  map.dataset.drawn = "";
}

readHeatMap();
document.addEventListener("partsreplaced", readHeatMap);
