// Conveniences. Every link and form also works without them.
"use strict";

const TYPING_PAUSE_MS = 120;

// The element with this id on another page. Where there is none, as on an error page, go there instead.
async function partOf(address, id, signal) {
  const response = await fetch(address, { signal, headers: { Accept: "text/html" } });
  const part = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
  if (!part) location.assign(address);
  return part;
}

function addressOf(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
  return form.getAttribute("action") + (query.size ? `?${query}` : "");
}

for (const form of document.querySelectorAll("form[data-live]")) {
  let timer, request;
  const apply = async () => {
    request?.abort();
    request = new AbortController();
    const address = addressOf(form);
    document.getElementById("results").setAttribute("aria-busy", "true");
    try {
      const results = await partOf(address, "results", request.signal);
      if (!results) return;
      document.getElementById("results").replaceWith(results);
      history.replaceState(null, "", address);
    } catch (error) {
      if (error.name !== "AbortError") location.assign(address);
    }
  };
  const applySoon = (event) => {
    if (event.type === "submit") event.preventDefault();
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_PAUSE_MS);
  };
  form.addEventListener("input", applySoon);
  form.addEventListener("submit", applySoon);
}

for (const form of document.querySelectorAll("form[data-submit]")) {
  form.addEventListener("change", (event) => event.target.matches("select, [type=checkbox]") && form.requestSubmit());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.assign(addressOf(form));
  });
}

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
