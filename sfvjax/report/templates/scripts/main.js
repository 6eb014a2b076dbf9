// Showing the view that the address names, the keyboard, and the tables that sort.

forgetApplied();
const queues = { review: new Queue("review", corrections), audit: new Audit("audit", labels) };
let currentView = null;

/** `#q=…` and the like are the answers. Any other address is a view, or an element within one. */
function route() {
  const fragment = location.hash.slice(1);
  const address = new URLSearchParams(fragment);
  const target = byId(fragment.includes("=") ? "answers" : fragment);
  currentView = target?.closest(".view")?.id ?? "summary";
  for (const view of document.querySelectorAll(".view")) view.hidden = view.id !== currentView;
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#${currentView}` ? "page" : null;
  if (currentView === "answers") {
    byId("search").value = address.get("q") ?? "";
    showAnswers(address);
  }
  queues[currentView]?.show();
  return target;
}

function follow() {
  const target = route();
  if (target && !target.matches(".view")) target.scrollIntoView();
  else scrollTo(0, 0);
}

/** Typing adds one step to the history, and not one for each letter. */
function go(address) {
  if (currentView === "answers") history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  route();
}

function onKey(event) {
  const isTyping = event.target.matches("input, select");
  const worksTheTarget = event.key === "Enter" && event.target.matches("a, button, summary");
  if (isTyping || worksTheTarget || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") byId("search").focus();
  if (event.key === "/" || queues[currentView]?.press(event.key)) event.preventDefault();
}

/** Each heading sorts by its column: numbers from the greatest and names from the first, and then the other way. */
function makeSortable(table) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const isNumeric = heading.matches(".n");
    const content = (row) => row.cells[column].textContent.trim();
    const number = (row) => parseFloat(content(row).replaceAll(",", ""));
    const sort = () => {
      const isDescending = heading.ariaSort ? heading.ariaSort === "ascending" : isNumeric && column > 0;
      const sign = isDescending ? -1 : 1;
      const byNumber = (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b));
      const rows = [...table.tBodies[0].rows].sort(
        isNumeric ? byNumber : (a, b) => sign * byName(content(a), content(b)),
      );
      fill(table.tBodies[0], rows);
      for (const each of headings) each.ariaSort = null;
      heading.ariaSort = isDescending ? "descending" : "ascending";
    };
    fill(heading, button(heading.textContent.trim(), sort));
  });
}

setUpAnswers(go);
for (const link of byId("sources").querySelectorAll("tbody a")) link.href = searchLink(link.textContent);
document.querySelectorAll("table.sortable").forEach(makeSortable);
addEventListener("hashchange", follow);
addEventListener("keydown", onKey);
addEventListener("storage", () => {
  for (const work of [corrections, labels]) work.load();
  route();
});
follow();
