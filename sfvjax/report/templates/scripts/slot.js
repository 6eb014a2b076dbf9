// One slot: its values, who said what, and why. The sentences are those of `explain`, from `reasons.py`.

const VALUES_AT_ONCE = 60;
const VALUES_IN_A_LINE = 6;
const CLAIMS_AT_ONCE = 40;
const MOST_VALUES_OPEN = 8; // In a slot with more, each opens when it is asked to.
const ALIKE = 0.6; // Where two long values share this much at their ends, their difference is marked.
const LONG = 30;

const remarksView = (remarks) => remarks?.split("\n").map((line) => element("p.remark", line));

function factsView(entity) {
  const facts = [...entity.facts].filter(([name]) => !(isSpanned && name === "text" && piecesOf(entity)));
  const rows = facts.map(([name, fact]) => element("div", element("dt", text(name)), element("dd", text(fact))));
  return facts.length > 0 && element("dl.facts", rows);
}

/** A text, with the part marked in which it differs from one that is much like it. */
function besideView(own, other) {
  const [ours, theirs] = [Array.from(own), Array.from(other)];
  const most = Math.min(ours.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < most && ours[head] === theirs[head]) head++;
  while (head + tail < most && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  if (own === other || most < LONG || head + tail < ALIKE * ours.length) return text(own);
  const part = (start, end) => ours.slice(start, end).join("");
  return text(part(0, head), element("ins", part(head, ours.length - tail)), part(ours.length - tail));
}

/** A value as a person reads it: a span by its words, and a rival beside the slot's first value. */
function valueName(slot, shown) {
  const words = wordsOf(slot.entity, shown);
  if (words) return [text(words), " ", element("small", shown)];
  return slot.isList ? text(shown) : besideView(shown, slot.values[0].shown);
}

function valueNames(slot, texts, separator = ", ") {
  const names = texts.map((shown) => valueName(slot, shown));
  return separated(names, separator);
}

/** The first few of some values of a slot, and how many more there are. */
function firstValues(slot, some) {
  const first = some.slice(0, VALUES_IN_A_LINE).map((value) => value.shown);
  return [valueNames(slot, first), some.length > first.length && ` and ${whole(some.length - first.length)} more`];
}

function claimView(claim) {
  const isPlain = claim.spelling === claim.value.shown;
  const confidence = hasConfidences ? `confidence ${claim.confidence}, ` : "";
  return element(
    "li",
    element("a", { href: searchLink(claim.source) }, text(claim.source)),
    ` ${claim.verb} `,
    isPlain ? "it" : element("q", text(claim.spelling)),
    claim.verb !== "refused with" && [" ", element("small", `${confidence}weight ${claim.weight}`)],
    claim.provenance !== null && [" ", element("small", "citing ", text(claim.provenance))],
  );
}

/** `actions` are the buttons that decide it. Gold is kept from a person who is to judge the value. */
function valueView(value, { actions, open = true, showsGold = false }) {
  const summary = () => [
    element(
      "span.name",
      valueName(value.slot, value.shown),
      showsGold && value.correct && element("span.gold", "gold"),
    ),
    meter(value.probability),
    element("span.verdict", value.verdict),
  ];
  const content = () => [
    remarksView(value.remarks),
    element("ul.claims", inBatches(value.claims, CLAIMS_AT_ONCE, claimView)),
  ];
  const story = disclosure("story", summary, content, open);
  return element(`div.value${value.accepted ? ".accepted" : ""}`, story, actions && element("div.actions", actions));
}

function goldView(slot) {
  if (slot.gold === null || slot.values.some((value) => value.correct)) return null;
  const truths = slot.gold.length
    ? [
        separated(
          slot.gold.map((truth) => text(truth)),
          ", ",
        ),
        ". No claim matches it.",
      ]
    : "no answer.";
  return element("p.remark", element("span.gold", "gold"), " The gold has ", truths);
}

/** `actionsOf` gives the buttons of a value. */
function slotView(slot, { actionsOf, showsGold }) {
  const open = slot.values.length <= MOST_VALUES_OPEN;
  const view = (value) => valueView(value, { actions: actionsOf(value), open, showsGold });
  return [
    remarksView(slot.remarks),
    showsGold && goldView(slot),
    inBatches(slot.values, VALUES_AT_ONCE, view),
    element("p.rule", `This ${run.view.slot} is ${slot.rule}.`),
  ];
}

const slotNames = [...new Set(slots.map((slot) => slot.name))].sort(byName);
const hasNamedSlots = slotNames.length > 1 || slotNames[0] !== "value";

const slotOptions = () => slotNames.map((name) => new Option(name, name));

const slotTitle = (slot) => [element("b", text(slot.entity.name)), hasNamedSlots && [" ", text(slot.name)]];
