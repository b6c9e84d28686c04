const bar = document.querySelector("search");
const field = bar.querySelector("[type=search]");
const boxes = [...bar.querySelectorAll("[type=checkbox]")];
const groups = [...document.querySelectorAll(".group")];
const cases = [...document.querySelectorAll(".case")].map((element) => {
  const { shownBy, clause, words } = element.dataset;
  const heading = element.closest("article")?.querySelector("h3");
  const text = [words, heading?.textContent, (element.querySelector("summary") ?? element).textContent];
  return { element, shownBy, clause: clause.toLowerCase(), text: text.join(" ").toLowerCase() };
});
const clauses = new Set(cases.map((each) => each.clause));

function filter() {
  const kinds = new Set(boxes.filter((box) => box.checked).map((box) => box.value));
  const words = field.value.toLowerCase().split(/\s+/);
  // CHAT-1 names one clause, and not CHAT-12 too.
  const holds = (each, word) => (clauses.has(word) ? each.clause === word : each.text.includes(word));
  const matching = cases.filter((each) => words.every((word) => holds(each, word)));
  const shown = new Set(matching.filter((each) => kinds.has(each.shownBy)));
  for (const each of cases) each.element.hidden = !shown.has(each);
  for (const group of groups) group.hidden = !group.querySelector(".case:not([hidden])");
  for (const box of boxes) {
    box.nextElementSibling.textContent = matching.filter((each) => each.shownBy === box.value).length;
  }
  bar.querySelector("output").value = `${shown.size} of ${cases.length} shown`;
  document.getElementById("nothing").hidden = shown.size > 0 || cases.length === 0;
}

// A link may lead to a group that the filter hides.
function reveal(hash) {
  const group = document.getElementById(hash.slice(1));
  if (!group?.hidden) return;
  const kinds = cases.filter((each) => group.contains(each.element)).map((each) => each.shownBy);
  field.value = "";
  for (const box of boxes) box.checked ||= kinds.includes(box.value);
  filter();
}

async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  await navigator.clipboard.writeText(command.textContent);
  button.textContent = "Copied";
}

bar.addEventListener("input", filter);
document.addEventListener("click", ({ target }) => {
  if (target.matches("a[href^='#']")) reveal(target.hash);
  if (target.matches(".rerun button")) copy(target);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === field) return;
  event.preventDefault();
  field.select();
});
bar.hidden = cases.length === 0;
filter();
reveal(location.hash);
