const search = document.getElementById("search");
const slots = [...document.getElementById("slots").tBodies];

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const slot of slots) {
    const text = slot.textContent.toLowerCase();
    slot.hidden = !words.every((word) => text.includes(word));
  }
  const shown = slots.filter((slot) => !slot.hidden).length;
  document.getElementById("found").value = `${shown} of ${slots.length}`;
}

// A link can carry a search, as in report.html#q=Lovelace.
function follow() {
  search.value = new URLSearchParams(location.hash.slice(1)).get("q") ?? search.value;
  search.dispatchEvent(new Event("input"));
}

search.addEventListener("input", filter);
addEventListener("hashchange", follow);
follow();
