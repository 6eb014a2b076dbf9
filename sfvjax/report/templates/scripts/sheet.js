// The sheet that a person downloads, in the form that `io/tables/sheets.py` reads, and the command that takes it.

const NO_ANSWER = "(none)";
const OUR_WORDS = /^\((none|ok|yes|no)\)$/i;

/** As `guard_formulas`, which the reader undoes: an apostrophe wherever a spreadsheet could begin a formula. */
function guarded(content) {
  if (/^[+-]([.,]?[0-9][0-9.,]*([eE][+-]?[0-9]+)?%?)?$/.test(content)) return content;
  const withinGuarded = content.replace(/([;\t\r\n])(['" ]*[=+\-@＝＋－＠])/g, "$1'$2");
  return withinGuarded.replace(/^['" ]*[=+\-@＝＋－＠\t\r]/, "'$&");
}

const csvLine = (cells) => cells.map((content) => `"${guarded(content).replaceAll('"', '""')}"`).join(",");

const asOneCell = (texts) => texts.map((one) => one.replaceAll("|", "\\|")).join(" | ");

/** A value that looks like one of the sheet's own words gets a bar after it, which makes it a value again. */
function filledCell(truths) {
  const content = asOneCell(truths);
  return OUR_WORDS.test(content) ? `${content} |` : content || NO_ANSWER;
}

/** Each row is a subject with its `truths`. Those of an audit also have their `last`, as an `Identity` does. */
function sheetText({ column, draw }, rows) {
  const lines = rows.map((row, place) => {
    const answer = asOneCell(row.answer);
    const parts = [
      row.entity,
      row.slot,
      answer,
      draw,
      place + 1,
      row.last ?? place + 1,
      row.description,
      row.listValue,
    ];
    const identity = ["row", ...parts.map(encodeURIComponent)].join("/").replace(/\/+$/, "");
    return [row.entity, row.slot, row.listValue, answer, filledCell(row.truths), identity];
  });
  const header = ["entity", "slot", "list_value", "answer", column, "identity"];
  return `\ufeff${[header, ...lines].map(csvLine).join("\n")}\n`; // Excel needs the mark to read UTF-8.
}

/**
 * A name that changes with the content, by its FNV-1a hash. A browser would rename a second download of the same
 * name, and the command would then take the first.
 */
function sheetName(stem, content) {
  let hash = 0x811c9dc5;
  for (let place = 0; place < content.length; place++) hash = Math.imul(hash ^ content.charCodeAt(place), 0x01000193);
  return `${stem}-${(hash >>> 8).toString(16).padStart(6, "0")}.csv`;
}

function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "text/csv" }));
  element("a", { href, download: name }).click();
}

function nextStep(view, name) {
  if (!run.commands) {
    const argument = view === "review" ? "corrections" : "train_gold";
    return [
      "Then repeat your call with this argument, or add the sheet to those that it has:",
      `${argument}="${name}"`,
    ];
  }
  const command = run.commands[view];
  const place = command.lastIndexOf(run.sheetName);
  const named = command.slice(0, place) + name + command.slice(place + run.sheetName.length);
  return ["Then move it to the folder where you ran sfvjax, and run this there:", named];
}

/** The button that downloads the rows, and what to do with them. */
function handoverView(view, work, rows, noun) {
  if (!rows.length) return null;
  const content = sheetText(run.tasks[view], rows);
  const name = sheetName(view === "review" ? "corrections" : "audit", content);
  const [advice, command] = nextStep(view, name);
  return element(
    "div.card",
    !work.isSaved && element("p.notice", "This browser is not saving your work. Download it before you leave."),
    element(
      "p",
      button(`Download ${counted(rows.length, noun)}`, () => download(name, content)),
    ),
    element("p", advice),
    element("pre", command),
  );
}

const correctionsView = () => handoverView("review", corrections, corrections.all(), "correction");
