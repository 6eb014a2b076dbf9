// Spans, and the text of their documents.

const isSpanned = run.view.offsets !== null;
const joinsByToken = run.view.offsets === "tokens";
const WORDS_AROUND = 25;
const CHARACTERS_AROUND = 150;

/** The start and the exclusive end that a value such as "12-15" names, or null. */
function offsetsOf(written) {
  const [, start, end] = written.match(/^\[?(\d{1,9}) *[-:,] *(\d{1,9})\]?$/)?.map(Number) ?? [];
  return start < end ? { start, end } : null;
}

function spansOf(entity) {
  if (!entity.spans) {
    const own = entity.unit.slots.flatMap((slot) => slot.values);
    entity.spans = own.map((value) => ({ value, ...offsetsOf(value.value) }));
    entity.spans.sort((a, b) => a.start - b.start || a.end - b.end);
  }
  return entity.spans;
}

if (isSpanned) {
  const start = (value) => offsetsOf(value.value).start;
  for (const slot of slots) slot.values.sort((a, b) => b.accepted - a.accepted || start(a) - start(b));
}

/** The tokens of a text that is a JSON list of them, or null. */
function listedTokens(content) {
  try {
    const tokens = JSON.parse(content);
    return Array.isArray(tokens) ? tokens.map((token) => `${token} `) : null;
  } catch {
    return null;
  }
}

/** A document's text, cut into what its offsets count. It is null if there is none, or if the spans do not fit it. */
function piecesOf(entity) {
  if (entity.pieces !== undefined) return entity.pieces;
  const content = entity.facts.get("text") ?? "";
  const pieces = listedTokens(content) ?? (joinsByToken ? (content.match(/\S+\s*/g) ?? []) : Array.from(content));
  const fits = spansOf(entity).every((span) => span.end <= pieces.length);
  entity.pieces = fits && pieces.length === (entity.length ?? pieces.length) ? pieces : null;
  return entity.pieces;
}

/** The words that a span covers, or null. */
function wordsOf(entity, written) {
  const span = isSpanned && offsetsOf(written);
  return (span && piecesOf(entity)?.slice(span.start, span.end).join("").trim()) || null;
}

/** The span that a person means by offsets, or by words of the text: those nearest to `near`. It is null if none. */
function typedSpan(entity, typed, near) {
  const pieces = piecesOf(entity);
  const given = offsetsOf(typed);
  if (given) return given.end <= (pieces?.length ?? entity.length ?? Infinity) ? given : null;

  const squeezed = (content) => content.replace(/\s+/g, "").toLowerCase();
  const [wanted, bare] = [squeezed(typed), (pieces ?? []).map(squeezed)];
  const found = bare.flatMap((first, start) => {
    let [words, end] = [first, start + 1];
    while (first && words !== wanted && wanted.startsWith(words) && end < bare.length) words += bare[end++];
    return words === wanted ? [{ start, end }] : [];
  });
  const isMarked = ({ start, end }) => spansOf(entity).some((s) => s.value.accepted && s.start < end && start < s.end);
  const distance = (span) => (near ? Math.abs(span.start - near.start) : Number(isMarked(span)));
  return found.sort((a, b) => distance(a) - distance(b))[0] ?? null;
}

/**
 * The pieces from `first` up to `last`, with the spans marked. Spans may overlap, so the text is cut wherever one
 * begins or ends. `choose` is called with the spans that cover a part which a person picks.
 */
function markedText(entity, { first = 0, last = piecesOf(entity).length, focus, choose }) {
  const spans = spansOf(entity).filter((span) => span.start < last && span.end > first);
  const bounds = spans.flatMap((span) => [span.start, span.end]).filter((cut) => first < cut && cut < last);
  const cuts = [...new Set([first, last, ...bounds])].sort((a, b) => a - b);
  let [open, next] = [[], 0];
  const parts = cuts.slice(1).map((end, place) => {
    const start = cuts[place];
    while (spans[next]?.start <= start) open.push(spans[next++]);
    open = open.filter((span) => span.end > start);
    return markedPart(piecesOf(entity).slice(start, end).join(""), [...open], end, focus, choose);
  });
  return element("p.passage", { dir: "auto" }, first > 0 && "… ", parts, last < piecesOf(entity).length && " …");
}

function markedPart(content, covering, end, focus, choose) {
  if (!covering.length) return content;
  const accepted = covering.filter((span) => span.value.accepted);
  const ending = accepted.filter((span) => span.end === end);
  const words = covering.some((span) => span.end === end) ? content.trimEnd() : content;
  const mark = element(
    "mark",
    words,
    ending.map((span) => element("small", span.value.slot.name)),
  );
  mark.classList.toggle("accepted", accepted.length > 0);
  mark.classList.toggle(
    "focus",
    covering.some((span) => span.value === focus),
  );
  if (choose) mark.onclick = () => choose(covering);
  return [mark, content.slice(words.length)];
}

/** The text around one span, or null if there is none to show. */
function passageView(value) {
  const [entity, span] = [value.slot.entity, isSpanned && offsetsOf(value.value)];
  if (!span || !piecesOf(entity)) return null;
  const reach = joinsByToken ? WORDS_AROUND : CHARACTERS_AROUND;
  const last = Math.min(span.end + reach, piecesOf(entity).length);
  return markedText(entity, { first: Math.max(span.start - reach, 0), last, focus: value });
}
