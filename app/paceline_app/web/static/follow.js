// Keeps the parts of a page that have `data-refreshed` current, for as long as the newest page has `data-unfinished`.
"use strict";

const FOLLOWING_PAUSE_MS = 3000;

function isInUse(part) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(part, true);
}

function refresh(part, fresh) {
  const controls = () => [...part.querySelectorAll("a, button, [tabindex]")];
  const focused = controls().find((control) => control === document.activeElement)?.cloneNode(true);
  const scrolled = [...part.querySelectorAll(".scroll")].map((table) => table.scrollLeft);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll(".scroll").forEach((table, index) => (table.scrollLeft = scrolled[index] ?? 0));
  // Only the same control gets the focus back, so that Enter never presses one that took its place.
  const name = (control) => control.getAttribute("aria-label") ?? control.getAttribute("href") ?? control.textContent;
  if (focused) controls().find((control) => name(control) === name(focused))?.focus({ preventScroll: true });
}

// Whether to ask again.
async function follow() {
  if (document.hidden) return true;
  const response = await fetch(document.querySelector("[data-unfinished]").dataset.unfinished, { headers: { Accept: "text/html" } });
  if (response.status >= 500 || response.status === 429) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  let isBehind = false;
  for (const part of document.querySelectorAll("[data-refreshed]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh) return location.assign(response.url); // Signed out, or it was deleted.
    if (fresh.innerHTML === part.innerHTML) continue;
    if (isInUse(part)) isBehind = true;
    else refresh(part, fresh);
  }
  return isBehind || Boolean(page.querySelector("[data-unfinished]"));
}

async function keepFollowing() {
  const note = document.querySelector("[data-unfinished]");
  const following = note.textContent;
  for (let goesOn = true; goesOn; ) {
    await new Promise((resume) => setTimeout(resume, FOLLOWING_PAUSE_MS));
    try {
      goesOn = await follow();
      if (note.textContent !== following) note.textContent = following;
    } catch {
      note.textContent = "The service does not answer, so this may be out of date. Trying again.";
    }
  }
  note.remove();
}

if (document.querySelector("[data-unfinished]")) {
  document.querySelector("[data-unfinished]").hidden = false;
  keepFollowing();
}
