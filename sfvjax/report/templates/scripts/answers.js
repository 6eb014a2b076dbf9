// The list of the answers. The address holds its search, its filters and its order, so that each can be linked to.

const SLOTS_AT_ONCE = 50;

const isWrong = (slot) => slot.gold !== null && slot.values.some((value) => value.accepted && !value.correct);
const isDecided = (slot) => corrections.about(slot.entity).some((entry) => entry.slot === slot.name);
const leadOf = (slot) => slot.values.reduce((most, value) => Math.max(most, value.probability), 0);

const FILTERS = {
  all: ["All", () => true],
  answered: ["With an answer", (slot) => slot.values[0].accepted],
  unanswered: ["With no answer", (slot) => !slot.values[0].accepted],
  disputed: ["Disputed", (slot) => slot.empty > 0 || slot.values.some((value) => !value.accepted)],
  corrected: ["Corrected", (slot) => slot.values.some((value) => value.settled) || isDecided(slot)],
  ...(slots.some((slot) => slot.gold !== null) && { wrong: ["Wrong by the gold", isWrong] }),
};
const ORDERS = {
  doubt: ["Most doubtful first", (a, b) => b.urgency - a.urgency],
  probability: ["Most probable first", (a, b) => leadOf(b) - leadOf(a)],
  name: ["By name", bySlotName],
};

function supportView(slot) {
  if (slot.isList) return `${whole(answersOf(slot).length)} of ${counted(slot.values.length, "value")} accepted`;
  const sources = new Set(claimsIn(slot).map((claim) => claim.source)).size + slot.empty;
  const empty = slot.empty > 0 ? `, ${whole(slot.empty)} empty` : "";
  return `${whole(supportOf(slot.values[0]))} of ${counted(sources, "source")}${empty}`;
}

function rowView(slot) {
  const answers = answersOf(slot);
  const none = [
    element("i", "No answer"),
    !slot.isList && element("small", " The likeliest: ", text(slot.values[0].shown)),
  ];
  const question = slot.entity.facts.get("question");
  const badges = [
    slot.values.some((value) => value.reason === "tied") && "tie",
    slot.values.some((value) => value.settled) && "corrected",
    isDecided(slot) && "decided by you",
    isWrong(slot) && "wrong",
  ];
  return [
    element("span.subject", slotTitle(slot), question && element("small.below", text(question))),
    element("span.answer", answers.length ? firstValues(slot, answers) : none),
    element(
      "span.figures",
      !slot.isList && meter(slot.values[0].probability),
      element("small.below", supportView(slot)),
      badges.map((badge) => badge && element("span.badge", badge)),
    ),
  ];
}

function resultView(slot, open) {
  const changed = () => {
    result.refresh();
    result.firstChild.focus({ preventScroll: true });
    showCorrections();
  };
  const content = () => {
    const { actionsOf, controls } = editorOf(slot, changed);
    const { unit } = slot.entity;
    const links = [
      element("a", { href: searchLink(slot.entity.name, slot.name) }, `Link to this ${run.view.slot}`),
      hasWholeView(unit) && [" · ", element("a", { href: searchLink(unit.name) }, `The whole ${run.view.entity}`)],
    ];
    return [
      factsView(slot.entity),
      slotView(slot, { actionsOf, showsGold: true }),
      element("div.actions", controls),
      element("p.rule", links),
    ];
  };
  const result = disclosure("result", () => rowView(slot), content, open);
  return result;
}

function showCorrections() {
  fill(byId("answers").querySelector(".handover"), correctionsView());
}

/** The unit is shown whole where a search finds only it, unless that is for one field. */
function showWhole(found) {
  const unit = found[0]?.entity.unit;
  const isOneUnit = unit && found.every((slot) => slot.entity.unit === unit);
  const changed = () => {
    for (const result of byId("results").querySelectorAll(".result")) result.refresh();
    showCorrections();
  };
  const isShown = isOneUnit && (isSpanned || found.length > 1);
  fill(byId("whole"), isShown && [element("h2", text(unit.name)), wholeView(unit, changed)]);
}

function showAnswers(address) {
  const chosen = (name, options) =>
    Object.hasOwn(options, address.get(name)) ? address.get(name) : Object.keys(options)[0];
  const [filter, order, name] = [chosen("show", FILTERS), chosen("sort", ORDERS), address.get("slot") ?? ""];
  [byId("show").value, byId("sort").value, byId("slot").value] = [filter, order, name];

  const isWanted = (slot) => FILTERS[filter][1](slot) && (!name || slot.name === name);
  const found = search(address.get("q") ?? "")
    .filter(isWanted)
    .sort(ORDERS[order][1]);
  byId("found").value = `${whole(found.length)} of ${counted(slots.length, run.view.slot)}`;
  showWhole(found);
  const results = inBatches(found, SLOTS_AT_ONCE, (slot) => resultView(slot, found.length === 1));
  fill(byId("results"), found.length ? results : element("p.nothing", "Nothing matches."));
  showCorrections();
}

/** `navigate` is called with the address of each new choice. */
function setUpAnswers(navigate) {
  const options = (table) => Object.entries(table).map(([key, [label]]) => new Option(label, key));
  fill(byId("show"), options(FILTERS));
  fill(byId("sort"), options(ORDERS));
  fill(byId("slot"), new Option(`Every ${run.view.slot}`, ""), slotOptions());
  byId("slot").hidden = slotNames.length < 2;

  const selects = ["show", "slot", "sort"].map(byId);
  const choose = () => {
    const chosen = selects.filter((select) => select.selectedIndex > 0).map((select) => [select.id, select.value]);
    navigate(`#${new URLSearchParams([["q", byId("search").value], ...chosen])}`);
  };
  for (const control of [byId("search"), ...selects]) control.oninput = choose;
}
