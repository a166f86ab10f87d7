// Runs before the first paint, so that a chosen theme never flashes the other.
{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const announce = () => document.dispatchEvent(new Event("themechange"));
  if (localStorage.theme) root.dataset.theme = localStorage.theme;
  system.addEventListener("change", announce);
  document.addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : system.matches;
    localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
    announce();
  });
}
