// Runs before the first paint, so that a chosen theme never flashes the other.
{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const announce = () => document.dispatchEvent(new Event("themechange"));
  let kept = {};
  try {
    kept = localStorage;
  } catch {} // A report in a sandboxed frame has no storage.
  if (kept.theme) root.dataset.theme = kept.theme;
  system.addEventListener("change", announce);
  document.addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : system.matches;
    kept.theme = root.dataset.theme = isDark ? "light" : "dark";
    announce();
  });
}
