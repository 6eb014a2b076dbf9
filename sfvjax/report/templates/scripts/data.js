// The run, as objects that point to each other. `contents.py` writes the columns that are read here.
//
// A unit is a record, a document or an item. It has entities, an entity has slots, a slot has values, and a value has
// claims.

const run = JSON.parse(byId("data").textContent);

const cell = (column, row) => (column.texts ? column.texts[column.places[row]] : column[row]) ?? null;

function rowsOf({ count, columns }) {
  const named = Object.entries(columns);
  return Array.from({ length: count }, (_, place) => {
    const row = {};
    for (const [name, column] of named) row[name] = cell(column, place);
    return row;
  });
}

const [entities, slots, values, claims] = [run.entities, run.slots, run.values, run.claims].map(rowsOf);
const units = new Map();

entities.forEach((entity, place) => {
  if (!units.has(entity.unit)) units.set(entity.unit, { name: entity.unit, slots: [] });
  entity.unit = units.get(entity.unit);
  const facts = run.facts.names.map((name, column) => [name, cell(run.facts.columns[column], place)]);
  entity.facts = new Map(facts.filter(([, fact]) => fact !== null));
});
for (const slot of slots) {
  slot.entity = entities[slot.entity];
  slot.values = [];
  slot.entity.unit.slots.push(slot);
}
for (const value of values) {
  value.slot = slots[value.slot];
  value.shown = value.final ?? value.value;
  value.claims = [];
  value.slot.values.push(value);
}
for (const claim of claims) {
  claim.value = values[claim.value];
  claim.spelling ??= claim.value.value;
  claim.value.claims.push(claim);
}

const hasConfidences = claims.some((claim) => claim.confidence !== 1 && claim.verb !== "refused with");

const answersOf = (slot) => slot.values.filter((value) => value.accepted);

const claimsIn = (slot) => slot.values.flatMap((value) => value.claims);

const supportOf = (value) => new Set(value.claims.filter((c) => c.verb === "claimed").map((c) => c.source)).size;

/** Names in the order in which people count, with doc2 before doc10. */
const byName = new Intl.Collator("en", { numeric: true }).compare;

const bySlotName = (a, b) => byName(a.entity.name, b.entity.name) || byName(a.name, b.name);
