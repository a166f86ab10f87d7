// A pinned view shows the charts of its trend page, which are fetched as it comes into sight.
"use strict";

async function fillPin(place) {
  place.textContent = "Loading…";
  const page = await pageAt(place.dataset.charts).catch(() => null);
  const charts = page?.getElementById("charts");
  place.replaceChildren(...(charts?.children ?? ["It could not be drawn. Open the trend to see why."]));
  drawNew();
}

const pinsInSight = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    pinsInSight.unobserve(target);
    fillPin(target);
  }
}, { rootMargin: "400px" });
for (const place of document.querySelectorAll("[data-charts]")) pinsInSight.observe(place);
