// Building the page. Users' text only ever becomes a text node or a plain property, and never markup.

/** An element, as in `element("p.note.wide", {title: "…"}, child, "text")`. Lists of children are flattened. */
function element(name, ...content) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (content[0]?.constructor === Object) Object.assign(node, content.shift());
  return fill(node, content);
}

/** Replace a node's children. What is null, false or empty is left out, so a child can be conditional. */
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

const byId = (id) => document.getElementById(id);

/** A user's text, isolated so that its direction cannot reorder what is around it. */
const text = (...content) => element("bdi", content);

const separated = (items, separator) => items.map((item, place) => (place ? [separator, item] : item));

const whole = (number) => number.toLocaleString("en");

const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** A button. `key` is what works it from the keyboard in a queue, and `pressed` shows that it was chosen. */
function button(label, onclick, { key, pressed } = {}) {
  const node = element("button", { type: "button", onclick }, label);
  if (key) {
    node.dataset.key = key.toLowerCase();
    node.append(element("kbd", { ariaHidden: "true" }, { ArrowLeft: "←", ArrowRight: "→" }[key] ?? key));
  }
  if (pressed !== undefined) node.ariaPressed = pressed;
  return node;
}

function meter(probability) {
  const bar = element("i");
  bar.style.width = `${100 * probability}%`;
  return element("span.n", element("span.meter", bar), probability.toFixed(3));
}

/** A `details` element whose content is only built once it is opened. `refresh` builds it again. */
function disclosure(name, summary, content, open = false) {
  const head = element("summary");
  const body = element("div.body");
  const node = element(`details.${name}`, { open }, head, body);
  node.refresh = () => {
    fill(head, summary());
    fill(body, node.open && content());
  };
  node.ontoggle = () => {
    if (node.open && !body.hasChildNodes()) fill(body, content());
  };
  node.refresh();
  return node;
}

/** A view of the first so many items, with a button for the next ones. */
function inBatches(items, size, view) {
  const shown = items.slice(0, size).map(view);
  if (items.length <= size) return shown;
  const more = button(`Show more of the other ${whole(items.length - size)}`, () => {
    more.replaceWith(fill(new DocumentFragment(), inBatches(items.slice(size), size, view)));
  });
  return [shown, more];
}
