// Finding slots. A slot must match every term of a query, whatever the case and the accents.
//
// A term that is the whole name of an entity, a slot or a source matches only what is just that, so `w1` does not
// find `w10`. Any other term, or one that ends in `*`, matches any part of a name, a value or a fact.

// Letters that Unicode does not take apart into a plain letter and a mark.
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ħ: "h", ı: "i", ς: "σ" };
const SPECIAL_LETTER = new RegExp(`[${Object.keys(PLAIN_LETTERS).join("")}]`, "g");
const TERM = /"((?:[^"\\]|\\.)*)"|\S+/g;

function folded(original) {
  const bare = original
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]/g, "");
  return bare
    .replace(SPECIAL_LETTER, (letter) => PLAIN_LETTERS[letter])
    .replace(/\s+/g, " ")
    .trim();
}

let searchIndex = null;

/** The slots of each distinct text, and which of those texts are names. Both are folded. */
function indexed() {
  const holders = new Map();
  const names = new Set();
  for (const slot of slots) {
    const own = claimsIn(slot);
    const named = [slot.entity.unit.name, slot.entity.name, slot.name, ...own.map((claim) => claim.source)];
    const said = [...slot.values.map((value) => value.shown), ...own.map((claim) => claim.spelling)];
    for (const name of named) names.add(name);
    for (const original of new Set([...named, ...said, ...slot.entity.facts.values()])) {
      if (!holders.has(original)) holders.set(original, []);
      holders.get(original).push(slot);
    }
  }
  const texts = Array.from(holders, ([original, own]) => ({ text: folded(original), slots: own }));
  return { texts, names: new Set(Array.from(names, folded)) };
}

/** Words, and phrases in double quotes. A name may have spaces without them, if it is the whole query. */
function termsOf(query) {
  if (searchIndex.names.has(folded(query))) return [folded(query)];
  return Array.from(query.matchAll(TERM), ([word, phrase]) => folded(phrase?.replace(/\\(.)/g, "$1") ?? word));
}

function holdersOf(term) {
  const part = term.replace(/(.)\*$/, "$1");
  const isName = searchIndex.names.has(term);
  const matches = (entry) => (isName ? entry.text === term : entry.text.includes(part));
  return new Set(searchIndex.texts.filter(matches).flatMap((entry) => entry.slots));
}

function search(query) {
  if (!query.trim()) return slots;
  searchIndex ??= indexed();
  const holders = termsOf(query).map(holdersOf);
  return slots.filter((slot) => holders.every((own) => own.has(slot)));
}

/** The link that searches for these names. */
function searchLink(...names) {
  const term = (name) => (/[\s"]/.test(name) ? `"${name.replace(/["\\]/g, "\\$&")}"` : name);
  return `#q=${encodeURIComponent(names.map(term).join(" "))}`;
}
