// A unit as a whole: a record beside each source's version of it, or a document with its spans.

const FIELDS_AT_ONCE = 200;
const MOST_VERSIONS = 30; // Beyond so many sources a table is no help, and each field still lists them all.
const SPANS_AT_ONCE = 500;

/** A field's name within its record. That of an item has the item's place in its list. */
function fieldName({ entity, name }) {
  if (entity.name === entity.unit.name) return name;
  const item = entity.name.replace(`${entity.unit.name}/`, "");
  const list = item.replace(/\[\d+\]/g, "").replaceAll("/", ".");
  return name.startsWith(list) ? item + name.slice(list.length) : `${item} ${name}`;
}

function fieldRow(slot, sources) {
  const answers = answersOf(slot);
  const own = claimsIn(slot).filter((claim) => claim.verb === "claimed");
  const version = (source) => {
    const said = own.filter((claim) => claim.source === source);
    const agrees = said.every((claim) => claim.value.accepted) && answers.every((a) => said.some((c) => c.value === a));
    const spellings = [...new Set(said.map((claim) => claim.spelling))];
    const content = said.length ? valueNames(slot, spellings, " | ") : element("i", "empty");
    return element(agrees ? "td.agrees" : "td.differs", element("small.label", text(source), ": "), content);
  };
  const fused = answers.map((value) =>
    element("div", element("b", text(value.shown)), " ", element("small", value.probability.toFixed(3))),
  );
  return element(
    "tr",
    element(
      "th",
      { scope: "row" },
      element("a", { href: searchLink(slot.entity.name, slot.name) }, text(fieldName(slot))),
    ),
    element("td.fused", answers.length ? fused : element("i", "no answer")),
    sources.map(version),
  );
}

function recordView(unit) {
  const all = [...new Set(unit.slots.flatMap(claimsIn).map((claim) => claim.source))].sort(byName);
  const sources = all.length > MOST_VERSIONS ? [] : all;
  const header = element(
    "tr",
    element("th"),
    element("th", "Fused"),
    sources.map((name) => element("th", text(name))),
  );
  const rows = inBatches([...unit.slots].sort(bySlotName), FIELDS_AT_ONCE, (slot) => fieldRow(slot, sources));
  return [
    factsView(unit.slots[0].entity),
    element("div.card", { tabIndex: 0 }, element("table.record", element("thead", header), element("tbody", rows))),
    element("p.rule", "A source's version is shaded where it differs from the fused one."),
  ];
}

/** `changed` is called after a person has judged one of its spans. */
function documentView(unit, changed) {
  const { entity } = unit.slots[0];
  const chosen = element("div.chosen");
  const choose = (spans) => {
    const afterwards = () => {
      choose(spans);
      changed();
    };
    const view = ({ value }) => [
      element("p.rule", text(value.slot.name), `: ${value.slot.rule}`),
      valueView(value, {
        actions: changed && listEditor(value.slot, afterwards).actionsOf(value),
        showsGold: !!changed,
      }),
    ];
    fill(chosen, spans.map(view)).scrollIntoView({ block: "nearest" });
  };
  const chip = (span) => {
    const node = button([span.value.value, element("small", span.value.slot.name)], () => choose([span]));
    node.classList.toggle("accepted", span.value.accepted);
    return node;
  };
  const misfit = entity.facts.has("text") && `The offsets do not fit the ${run.view.offsets} of this text. `;
  return [
    factsView(entity),
    piecesOf(entity)
      ? markedText(entity, { choose })
      : element("p.spans", inBatches(spansOf(entity), SPANS_AT_ONCE, chip)),
    element(
      "p.rule",
      !piecesOf(entity) && misfit,
      "Accepted spans are shaded, and the others dotted. Pick one to see why.",
    ),
    chosen,
  ];
}

const hasWholeView = (unit) => isSpanned || unit.slots.length > 1;

const wholeView = (unit, changed) => (isSpanned ? documentView(unit, changed) : recordView(unit));
