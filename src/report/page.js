// A click marks, within one function, all uses of a value or all lines from one source position.
document.addEventListener("click", ({ target }) => {
  const clicked = target.closest("[data-value], [data-pos]");
  if (!clicked) return;
  const key = "value" in clicked.dataset ? "value" : "pos";
  const again = clicked.classList.contains("chosen");
  for (const other of clicked.closest("section").querySelectorAll(`[data-${key}]`)) {
    other.classList.toggle("chosen", !again && other.dataset[key] === clicked.dataset[key]);
  }
});
