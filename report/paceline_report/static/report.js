// A report holds its rows' details, where the dashboard fetches them.
for (const link of document.querySelectorAll("a.opens")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const below = link.closest("tr").nextElementSibling;
    below.hidden = !below.hidden;
    link.setAttribute("aria-expanded", !below.hidden);
  });
}
