// Keyboard shortcuts: "/" focuses the search box, "j" the next task and "k" the previous task.

export function handleShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, textarea, select, dialog")) return;
  const links = [...document.querySelectorAll(".tasks .name a")];
  const index = links.indexOf(document.activeElement);
  const targetsByKey = {
    "/": document.querySelector("[name=search]"),
    j: links[index + 1],
    k: links[index - 1],
  };
  const target = targetsByKey[event.key];
  if (!target) return;
  event.preventDefault();
  target.focus();
}
