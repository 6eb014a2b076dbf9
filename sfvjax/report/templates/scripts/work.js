// What a person has decided. The browser keeps it, under a name that depends only on the claims.
//
// A subject is what one row of a sheet is about: `{entity, description, slot, listValue, answer}`, all as text. Its
// decision is the list of the values that are true there, which is empty for none.

/** The subject of a whole slot, or of one value of its list. That value need not have been claimed. */
function subjectOf(slot, listValue = "") {
  const answers = answersOf(slot).map((value) => value.shown);
  const answer = listValue ? answers.filter((shown) => shown === listValue) : answers;
  return { entity: slot.entity.name, description: slot.entity.description, slot: slot.name, listValue, answer };
}

const sameTexts = (some, others) => some.length === others.length && some.every((one) => others.includes(one));

/** The decisions for one sheet. Each is stored by itself, so that two tabs lose none of each other's. */
class Work {
  entries = new Map();
  isSaved = true;

  constructor(name) {
    this.prefix = `sfvjax/${run.fingerprint}/${name}/`;
    this.load();
  }

  load() {
    this.withStorage((storage) => {
      const keys = Object.keys(storage).filter((key) => key.startsWith(this.prefix));
      this.entries = new Map(keys.map((key) => [key, JSON.parse(storage.getItem(key))]));
    });
  }

  /** The decision, or undefined if there is none. */
  get(subject) {
    return this.entries.get(this.keyOf(subject))?.truths;
  }

  /** Decide, or with undefined take a decision back. */
  set(subject, truths) {
    const key = this.keyOf(subject);
    if (truths) this.entries.set(key, { ...subject, truths });
    else this.entries.delete(key);
    this.withStorage((storage) =>
      truths ? storage.setItem(key, JSON.stringify(this.entries.get(key))) : storage.removeItem(key),
    );
  }

  /** In an order that does not depend on when each was made, so that the same work gives the same sheet. */
  all() {
    return [...this.entries.keys()].sort().map((key) => this.entries.get(key));
  }

  about(entity) {
    return [...this.entries.values()].filter((entry) => entry.entity === entity.name);
  }

  keyOf({ entity, description, slot, listValue }) {
    return this.prefix + JSON.stringify([entity, description, slot, listValue]);
  }

  /** A browser may refuse storage, or run out of it. The work then lasts as long as the page, which says so. */
  withStorage(action) {
    try {
      action(localStorage);
    } catch {
      this.isSaved = false;
    }
  }
}

const corrections = new Work("review");
const labels = new Work("audit");

/** Forget the corrections that this run already has. Their sheet is in the next command. */
function forgetApplied() {
  for (const value of values.filter((each) => each.settled)) {
    const subject = subjectOf(value.slot, value.slot.isList ? value.shown : "");
    const truths = corrections.get(subject);
    if (truths && sameTexts(truths, subject.answer)) corrections.set(subject, undefined);
  }
}
