const bar = document.querySelector("search");
const field = bar.querySelector("[type=search]");
const boxes = [...bar.querySelectorAll("[type=checkbox]")];
const groups = [...document.querySelectorAll(".group")];
const cases = [...document.querySelectorAll(".case")].map((element) => {
  const { shownBy, clause, words } = element.dataset;
  const heading = element.closest("article")?.querySelector("h3");
  const text = [words, heading?.textContent, element.textContent];
  return { element, shownBy, clause: clause.toLowerCase(), text: text.join(" ").toLowerCase() };
});
const clauses = new Set(cases.map((each) => each.clause));

// A link may spell an id with or without percent signs.
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
const targets = new Map([...document.querySelectorAll("[id]")].map((each) => [decoded(each.id), each]));

function filter() {
  const kinds = new Set(boxes.filter((box) => box.checked).map((box) => box.value));
  const words = field.value.toLowerCase().split(/\s+/).filter(Boolean);
  // CHAT-1 names one clause, and not CHAT-12 too.
  const holds = (each, word) => (clauses.has(word) ? each.clause === word : each.text.includes(word));
  const matching = cases.filter((each) => words.every((word) => holds(each, word)));
  const ticked = matching.filter((each) => kinds.has(each.shownBy));
  // A search that finds only cases of other kinds shows those, and not an empty page.
  const widened = words.length > 0 && ticked.length === 0 && matching.length > 0;
  const shown = new Set(widened ? matching : ticked);
  for (const each of cases) each.element.hidden = !shown.has(each);
  for (const group of groups) group.hidden = !group.querySelector(".case:not([hidden])");
  for (const box of boxes) {
    box.nextElementSibling.textContent = matching.filter((each) => each.shownBy === box.value).length;
  }
  const count = `${shown.size} of ${cases.length} shown`;
  bar.querySelector("output").value = widened ? `${count}, none of a ticked kind` : count;
  document.getElementById("nothing").hidden = shown.size > 0 || cases.length === 0;
}

// Changes the filter, if need be, so that it shows the worst of these cases. The boxes are listed worst first.
function include(wanted) {
  const box = boxes.find((box) => wanted.some((each) => each.shownBy === box.value));
  if (!box || wanted.every((each) => each.shownBy !== box.value || !each.element.hidden)) return;
  field.value = "";
  box.checked = true;
  filter();
}

// Shows the case, clause or area that a link names, even if the filter hides it.
function reveal(hash) {
  const name = decoded(hash.slice(1));
  const target = targets.get(name);
  const clause = name.replace(/^clause-/, "");
  if (target) {
    include(cases.filter((each) => target.contains(each.element)));
    if (target.matches("details")) target.open = true;
    target.scrollIntoView();
  } else if (clauses.has(clause.toLowerCase())) {
    // A comparison spreads a clause's cases over several groups, so the filter gathers them.
    const own = cases.filter((each) => each.clause === clause.toLowerCase());
    field.value = clause;
    for (const box of boxes) box.checked ||= own.some((each) => each.shownBy === box.value);
    filter();
    showResults();
  }
}

function showResults() {
  document.getElementById("results").scrollIntoView();
}

async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  await navigator.clipboard.writeText(command.textContent);
  for (const each of document.querySelectorAll(".rerun button")) each.textContent = "Copy";
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

bar.addEventListener("input", filter);
field.addEventListener("input", showResults);
document.addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  const opening = target.closest(":is(.case, .cause):not([open]) > summary")?.parentElement;
  if (link) reveal(link.hash);
  // A cause has no place of its own, so its address is that of the failure which it shows.
  else if (opening) history.replaceState(null, "", `#${opening.dataset.example ?? opening.id}`);
  if (target.matches(".rerun button")) copy(target);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === field) return;
  event.preventDefault();
  field.select();
  showResults();
});
addEventListener("hashchange", () => reveal(location.hash));
// After Back, the browser restores the controls only once the page is shown, and sends no input event.
addEventListener("pageshow", () => setTimeout(filter));

// The bar sticks to the top and its height depends on the width, so scrolling must allow for it.
function allowForBar() {
  const height = getComputedStyle(bar).position === "sticky" ? bar.offsetHeight : 0;
  document.documentElement.style.setProperty("--bar", `${height}px`);
}
bar.hidden = cases.length === 0;
filter();
allowForBar();
new ResizeObserver(allowForBar).observe(bar);
reveal(location.hash);
