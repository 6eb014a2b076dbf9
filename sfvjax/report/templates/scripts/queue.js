// The review queue and the audit: one task at a time, in the order of `review.csv` and `audit.csv`.

class Queue {
  /** `view` is its name in the page. */
  constructor(view, work) {
    this.work = work;
    this.section = byId(view);
    this.tasks = rowsOf(run.tasks[view].rows).map((row) => {
      const [slot, value] = [slots[row.slot], values[row.value]];
      return { ...row, slot, value, subject: subjectOf(slot, value?.shown) };
    });
    this.place = this.nextOpen(0);
  }

  isDone = (task) => this.work.get(task.subject) !== undefined;

  /** The place of the first open task from this one on, or else the end. */
  nextOpen(from) {
    const place = this.tasks.findIndex((task, each) => each >= from && !this.isDone(task));
    return place < 0 ? this.tasks.length : place;
  }

  /** The last place that a person may go to. */
  furthest() {
    return this.tasks.length;
  }

  go(place) {
    this.place = place;
    this.show();
    this.section.querySelector(".task").scrollIntoView({ block: "nearest" });
  }

  show() {
    const [task, card] = [this.tasks[this.place], this.section.querySelector(".task")];
    fill(card, this.progressView(), task ? this.taskView(task) : element("p.nothing", this.ending()));
    fill(this.section.querySelector(".handover"), this.handoverView());
    card.focus({ preventScroll: true });
  }

  progressView() {
    const done = this.tasks.filter(this.isDone).length;
    const back = button("Back", () => this.go(this.place - 1), { key: "ArrowLeft" });
    const next = button("Next", () => this.go(this.place + 1), { key: "ArrowRight" });
    [back.disabled, next.disabled] = [this.place === 0, this.place >= this.furthest()];
    const here = this.place < this.tasks.length && `Number ${whole(this.place + 1)}. `;
    const status = element("span", { role: "status" }, here, `${whole(done)} of ${whole(this.tasks.length)} done`);
    return element(
      "div.progress",
      status,
      element("progress", { value: done, max: this.tasks.length || 1 }),
      back,
      next,
    );
  }

  taskView({ slot, value, doubt }) {
    const changed = (movesOn) =>
      movesOn ? this.go(Math.min(this.nextOpen(this.place), this.furthest())) : this.show();
    const wholeEditor = slot.isList ? wholeListEditor : singleEditor;
    const { actionsOf, controls } = value ? listValueEditor(value, changed) : wholeEditor(this.work, slot, changed);
    const { unit } = slot.entity;
    const heading = () => `The whole ${run.view.entity}`;
    const isWholeOpen = isSpanned && !value && piecesOf(slot.entity) !== null;
    return [
      element("h2", slotTitle(slot), " ", element("small", `doubt ${doubt.toFixed(2)}`)),
      factsView(slot.entity),
      hasWholeView(unit) && disclosure("whole", heading, () => wholeView(unit), isWholeOpen),
      value ? this.listValueView(value) : slotView(slot, { actionsOf, showsGold: false }),
      element("div.actions.bar", controls),
    ];
  }

  listValueView(value) {
    const others = answersOf(value.slot).filter((other) => other !== value);
    return [
      passageView(value),
      element("p.question", "Does this belong in ", text(value.slot.name), "?"),
      valueView(value, {}),
      others.length > 0 && element("p.rule", "Also accepted: ", firstValues(value.slot, others)),
      element("p.rule", `This ${run.view.slot} is ${value.slot.rule}.`),
    ];
  }

  ending() {
    return this.tasks.length ? "That was the last one." : "There is nothing to check.";
  }

  handoverView() {
    return correctionsView();
  }

  /** Press the button that has this key, and tell whether there is one. */
  press(key) {
    const buttons = this.section.querySelectorAll("button[data-key]");
    const found = [...buttons].find((each) => each.dataset.key === key.toLowerCase());
    found?.click();
    return found !== undefined;
  }
}

/** A sample stays random only if it is the first so many entities of the draw, whole. So nothing can be skipped. */
class Audit extends Queue {
  furthest() {
    return this.nextOpen(0);
  }

  handoverView() {
    const done = this.furthest();
    const sample = this.tasks.filter((task) => task.last <= done);
    const rows = sample.map(({ subject, last }) => ({ ...subject, last, truths: this.work.get(subject) }));
    const right = rows.filter((row) => sameTexts(row.truths, row.answer)).length;
    const waiting = this.tasks.filter(this.isDone).length - rows.length;
    return [
      rows.length > 0 &&
        element("p", `So far you have confirmed ${whole(right)} of ${counted(rows.length, run.view.slot)}.`),
      waiting > 0 &&
        element("p", `${counted(waiting, "label")} will join the sheet once this ${run.view.entity} is done.`),
      handoverView("audit", this.work, rows, "label"),
    ];
  }
}
