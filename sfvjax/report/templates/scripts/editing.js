// The controls with which a person decides. Each editor has `actionsOf` a value, and `controls` for its whole subject.
//
// An editor calls `changed(true)` once its subject is decided, and `changed(false)` after any other change.

const KEYED_VALUES = 9;

const keyOfPlace = (place) => (place < KEYED_VALUES ? String(place + 1) : undefined);

/** A field in which to type a value, which a button shows. For a span it takes words too, and perhaps a label. */
function typingView(slot, label, enter, { near, offersLabels } = {}) {
  const placeholder = isSpanned ? "Its words, or offsets such as 12-15" : "The true value";
  const input = element("input", { placeholder, ariaLabel: placeholder, required: true, autocapitalize: "off" });
  const choice = element("select", { ariaLabel: "Label" }, slotOptions());
  choice.value = slot.name;
  const save = element("button", { type: "submit" }, "Save");
  const form = element("form", { hidden: true }, input, isSpanned && offersLabels && choice, save);
  input.oninput = () => input.setCustomValidity("");
  input.onkeydown = (event) => {
    if (event.key !== "Escape") return;
    form.hidden = true;
    opener.focus();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    const typed = input.value.toWellFormed().trim();
    const span = isSpanned && typed && typedSpan(slot.entity, typed, near);
    if (typed && span !== null) return enter(span ? `${span.start}-${span.end}` : typed, choice.value);
    input.setCustomValidity(typed ? "That is not a span of this document." : "Type a value.");
    input.reportValidity();
  };
  const show = () => {
    form.hidden = false;
    input.value ||= near ? (wordsOf(slot.entity, `${near.start}-${near.end}`) ?? `${near.start}-${near.end}`) : "";
    input.focus();
    input.select();
  };
  const opener = button(label, show, { key: "T" });
  return [opener, form];
}

function decisionView(slot, truths, undo) {
  const said = truths?.length ? valueNames(slot, truths) : "none";
  return truths && element("p.decided", element("span", "You said: ", said), button("Undo", undo, { key: "U" }));
}

/** One of its values, a typed one or none. */
function singleEditor(work, slot, changed) {
  const subject = subjectOf(slot);
  const truths = work.get(subject);
  const decide = (decision) => {
    work.set(subject, decision);
    changed(decision !== undefined);
  };
  const confirmed = truths ?? subject.answer;
  const options = slot.values.filter((value) => value.reason !== "refusal");
  return {
    actionsOf(value) {
      const state = { key: keyOfPlace(options.indexOf(value)), pressed: truths?.[0] === value.shown };
      return options.includes(value) && button("Choose", () => decide([value.shown]), state);
    },
    controls: [
      decisionView(slot, truths, () => decide(undefined)),
      button(confirmed.length ? "Confirm" : "Confirm no answer", () => decide(confirmed), { key: "Enter" }),
      subject.answer.length > 0 && button("None", () => decide([]), { key: "N" }),
      typingView(slot, "Type", (typed) => decide([typed])),
    ],
  };
}

/** Two spans that cannot both be true. */
function clash(some, other) {
  const [a, b] = [offsetsOf(some.listValue), offsetsOf(other.listValue)];
  const nests = (a.start - b.start) * (a.end - b.end) <= 0 && some.listValue !== other.listValue;
  return a.start < b.end && b.start < a.end && !(run.view.nested && nests);
}

/** Say whether one value belongs in its list. A yes for a span takes back any for one that it overlaps. */
function judge(slot, subject, belongs) {
  const affirmed = belongs && isSpanned ? corrections.about(slot.entity).filter((entry) => entry.truths.length) : [];
  for (const rival of affirmed.filter((entry) => clash(entry, subject))) corrections.set(rival, []);
  corrections.set(subject, belongs === undefined ? undefined : belongs ? [subject.listValue] : []);
}

function addToList(slot, typed, name) {
  const target = slot.entity.unit.slots.find((each) => each.entity === slot.entity && each.name === name);
  judge(slot, subjectOf(target ?? { entity: slot.entity, name, values: [] }, typed), true);
}

/** Yes and no for one value of a list. Pressing the chosen one again takes it back. */
function yesOrNo(slot, shown, changed) {
  const subject = subjectOf(slot, shown);
  const said = corrections.get(subject)?.length;
  const option = (label, belongs, key) => {
    const pressed = said === Number(belongs);
    const onclick = () => {
      judge(slot, subject, pressed ? undefined : belongs);
      changed(!pressed);
    };
    return button(label, onclick, { key, pressed });
  };
  return [option("Yes", true, "Y"), option("No", false, "N")];
}

/** The values that a person has added to the lists of an entity, and that no source gave. */
function additionsView(slot, changed, isShown) {
  const isClaimed = ({ slot: name, listValue }) =>
    slot.entity.unit.slots.some((each) => each.name === name && each.values.some((v) => v.shown === listValue));
  const added = corrections.about(slot.entity).filter((entry) => entry.listValue && !isClaimed(entry));
  return added.filter(isShown).map((entry) => {
    const undo = () => {
      corrections.set(entry, undefined);
      changed(false);
    };
    const verb = entry.truths.length ? "You added " : "You ruled out ";
    const name = [valueName(slot, entry.listValue), entry.slot !== slot.name && [" as ", text(entry.slot)]];
    return element("p.decided", element("span", verb, name), button("Undo", undo));
  });
}

/** One value of a list, as a queue asks about it. */
function listValueEditor(value, changed) {
  const { slot, shown } = value;
  const said = corrections.get(subjectOf(slot, shown));
  const belongs = said ? said.length > 0 : value.accepted;
  const confirm = () => {
    judge(slot, subjectOf(slot, shown), belongs);
    changed(true);
  };
  const replace = (typed, name) => {
    judge(slot, subjectOf(slot, shown), false);
    addToList(slot, typed, name);
    changed(true);
  };
  return {
    controls: [
      additionsView(slot, changed, () => true),
      button(belongs ? "Keep it in" : "Keep it out", confirm, { key: "Enter" }),
      yesOrNo(slot, shown, changed),
      typingView(slot, "Replace", replace, { near: isSpanned && offsetsOf(shown), offersLabels: true }),
    ],
  };
}

/** Each value of a list by itself, and any that is missing. */
function listEditor(slot, changed) {
  const add = (typed, name) => {
    addToList(slot, typed, name);
    changed(true);
  };
  return {
    actionsOf: (value) => !value.settled && yesOrNo(slot, value.shown, changed),
    controls: [
      additionsView(slot, changed, (entry) => isSpanned || entry.slot === slot.name),
      typingView(slot, "Add a value", add, { offersLabels: true }),
    ],
  };
}

/** A whole list, as an audit needs it. It is a draft until the person says that it is complete. */
function wholeListEditor(work, slot, changed) {
  const subject = subjectOf(slot);
  slot.draft ??= work.get(subject) ?? subject.answer;
  const revise = (draft) => {
    slot.draft = draft;
    if (work.get(subject)) work.set(subject, draft);
    changed(false);
  };
  const decide = (decision) => {
    slot.draft = decision;
    work.set(subject, decision);
    changed(decision !== undefined);
  };
  const without = (shown) => slot.draft.filter((each) => each !== shown);
  const added = slot.draft.filter((shown) => !slot.values.some((value) => value.shown === shown));
  const addedView = (shown) =>
    element(
      "p.decided",
      element("span", "You added ", valueName(slot, shown)),
      button("Remove", () => revise(without(shown))),
    );
  return {
    actionsOf(value) {
      const pressed = slot.draft.includes(value.shown);
      const toggle = () => revise(pressed ? without(value.shown) : [...slot.draft, value.shown]);
      return button(pressed ? "In the list" : "Left out", toggle, {
        key: keyOfPlace(slot.values.indexOf(value)),
        pressed,
      });
    },
    controls: [
      added.map(addedView),
      decisionView(slot, work.get(subject), () => decide(undefined)),
      button(`Confirm ${counted(slot.draft.length, "value")}`, () => decide(slot.draft), { key: "Enter" }),
      button("None", () => decide([]), { key: "N" }),
      typingView(slot, "Add a value", (typed) => revise([...without(typed), typed])),
    ],
  };
}

/** For a slot that a person has looked up. What a sheet has settled is changed there, or the two would clash. */
function editorOf(slot, changed) {
  if (slot.isList) return listEditor(slot, changed);
  if (!slot.values[0].settled) return singleEditor(corrections, slot, changed);
  const undo = () => {
    corrections.set(subjectOf(slot), undefined);
    changed(false);
  };
  const notice = element("p.remark", "A correction has settled this. To change it, edit that correction's sheet.");
  return { actionsOf: () => null, controls: [decisionView(slot, corrections.get(subjectOf(slot)), undo), notice] };
}
