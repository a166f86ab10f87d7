// Conveniences. Every link and form also works without them.
"use strict";

const TYPING_PAUSE_MS = 120;

// A refused form leaves its own address in the bar, where a reload would send it again.
const refusedOn = document.getElementById("refusal")?.dataset.page;
if (refusedOn) history.replaceState(null, "", refusedOn);

// Empty for a request that was refused: the browser must go there, to show why.
async function pageAt(address, signal) {
  const response = await fetch(address, { signal, headers: { Accept: "text/html" } });
  return new DOMParser().parseFromString(response.ok ? await response.text() : "", "text/html");
}

// The element with this id on another page. Where there is none, as on an error page, go there instead.
async function partOf(address, id) {
  const part = (await pageAt(address)).getElementById(id);
  if (!part) location.assign(address);
  return part;
}

function addressOf(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
  return form.getAttribute("action") + (query.size ? `?${query}` : "");
}

// The parts of the page that follow its filters, as the server last sent them. One that is the same again stays as it is.
const FOLLOWING = "#results, [id][data-follows]";
const sent = new Map([...document.querySelectorAll(FOLLOWING)].map((part) => [part.id, part.outerHTML]));
let shownQuery = location.search;

function keepTyped(part, fresh) {
  const fields = (root) => [...root.querySelectorAll("form[method=post] :is(input:not([type]), textarea)")];
  for (const { name, value, form } of fields(part).filter((field) => field.value !== field.defaultValue)) {
    const same = fields(fresh).find((field) => field.name === name && field.form.elements._form?.value === form.elements._form?.value);
    if (same) same.value = value;
  }
}

function replaceParts(form, page) {
  const focused = document.activeElement;
  for (const part of document.querySelectorAll(FOLLOWING)) {
    const fresh = page.getElementById(part.id);
    part.removeAttribute("aria-busy");
    if (!fresh || fresh.outerHTML === sent.get(part.id)) continue;
    sent.set(part.id, fresh.outerHTML);
    keepTyped(part, fresh);
    const scrolled = part.scrollTop;
    part.replaceWith(fresh);
    fresh.scrollTop = scrolled;
  }
  if (!focused.isConnected && focused.name) {
    [...document.getElementsByName(focused.name)].find(({ value }) => value === focused.value)?.focus();
  }
  // The filters were taken, so what was said of an earlier mistake in them no longer holds.
  for (const field of form.querySelectorAll("[aria-invalid]")) {
    field.removeAttribute("aria-invalid");
    document.getElementById("refusal")?.remove();
  }
  for (const problem of form.querySelectorAll(".problem")) problem.remove();
  document.title = page.title;
  document.dispatchEvent(new Event("partsreplaced"));
}

for (const form of document.querySelectorAll("form[data-live]")) {
  let timer, request;
  const apply = async (isTyped) => {
    request = new AbortController();
    const address = addressOf(form);
    document.getElementById("results").setAttribute("aria-busy", "true");
    try {
      const page = await pageAt(address, request.signal);
      if (!page.getElementById("results")) return location.assign(address);
      replaceParts(form, page);
      const isNew = !isTyped && new URL(address, location).search !== location.search;
      history[isNew ? "pushState" : "replaceState"](null, "", address);
      shownQuery = location.search;
    } catch (error) {
      if (error.name !== "AbortError") location.assign(address);
    }
  };
  const applySoon = ({ target }) => {
    if (!form.checkValidity()) return;
    request?.abort();
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_PAUSE_MS, target.matches("input:not([type=checkbox], [type=radio], [data-whole])"));
  };
  // Half of a commit's hash means nothing, so a field with `data-whole` applies once it is left or entered.
  form.addEventListener("input", (event) => event.target.matches("[data-whole]") || applySoon(event));
  form.addEventListener("change", (event) => event.target.matches("[data-whole]") && applySoon(event));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    applySoon(event);
  });
}

// Back and Forward. The filters' `autocomplete="off"` keeps the browser from filling in what was chosen later.
addEventListener("popstate", () => location.search === shownQuery || location.reload());

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a.opens");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const row = link.closest("tr");
  const opens = link.getAttribute("aria-expanded") !== "true";
  link.setAttribute("aria-expanded", opens);
  if (!opens) return row.nextElementSibling.remove();
  const below = Object.assign(document.createElement("tr"), { className: "opened" });
  const cell = Object.assign(below.insertCell(), { colSpan: row.cells.length, textContent: "Loading…" });
  row.after(below);
  const detail = await partOf(link.href, "detail").catch(() => location.assign(link.href));
  if (detail) cell.replaceChildren(...detail.children);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.select();
});

// On a phone the sections scroll sideways: bring the present one into view.
const section = document.querySelector(".sections [aria-current]");
if (section) section.parentElement.scrollLeft = section.offsetLeft - innerWidth / 2;

for (const form of document.querySelectorAll("form[data-confirm]")) {
  form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
}
