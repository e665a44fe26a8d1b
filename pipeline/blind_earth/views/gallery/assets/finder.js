// Choosing among many things by typing a name.

/** The list grows by so many as it is scrolled. */
const OFFERED = 40;
/** Letters that Unicode does not take apart into a plain one and an accent. */
const PLAIN_LETTERS = {
  ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ħ: "h", ı: "i", ς: "σ",
};

/** Without case or accents, and with a space for any dashes, commas and spaces. */
const folded = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\p{Mn}'’‘ʻʼ`.]/gu, "")
    .replace(/[ßæœøłđðþħıς]/g, (letter) => PLAIN_LETTERS[letter])
    .replace(/[\s\p{Pd},]+/gu, " ")
    .trim();

const foldedLists = new WeakMap();

/** Where the names hold the text: first as their first words, then at a word's start, then within. */
function matches(names, text) {
  if (!foldedLists.has(names)) foldedLists.set(names, names.map((name) => ` ${folded(name)} `));
  const [wanted, ranks] = [folded(text), [[], [], [], [], []]];
  const [whole, start] = [` ${wanted} `, ` ${wanted}`];
  foldedLists.get(names).forEach((name, index) => {
    if (!name.includes(wanted) || !names[index]) return;
    const tests = [name === whole, name.startsWith(whole), name.startsWith(start), name.includes(start), true];
    ranks[tests.indexOf(true)].push(index);
  });
  return ranks.flat();
}

/** `search` gives what a text finds, `describe` the name and a remark of each, and `pick` takes one. */
function listenToFinder(input, { search, describe, pick }) {
  const list = byId(input.getAttribute("aria-controls"));
  let [found, active] = [[], 0];

  function offerMore() {
    for (const one of found.slice(list.children.length, list.children.length + OFFERED)) {
      const [name, remark] = describe(one);
      const option = element("li", "", element("span", "", name), element("small", "", remark ?? ""));
      option.id = `${list.id}-${list.children.length}`;
      option.setAttribute("role", "option");
      option.onclick = () => take(one);
      list.append(option);
    }
  }

  function activate(at) {
    list.children[active]?.removeAttribute("aria-selected");
    active = clamp(at, 0, found.length - 1);
    if (active >= list.children.length - 1) offerMore();
    const option = list.children[active];
    option.setAttribute("aria-selected", "true");
    input.setAttribute("aria-activedescendant", option.id);
    const least = option.offsetTop + option.offsetHeight - list.clientHeight;
    list.scrollTop = clamp(list.scrollTop, least, option.offsetTop);
  }

  function setOpen(isOpen) {
    list.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
    input.removeAttribute("aria-activedescendant");
  }

  function offer(text) {
    found = search(text);
    list.replaceChildren();
    setOpen(Boolean(found.length || text));
    if (found.length) activate(0);
    else list.append(element("li", "quiet", "Nothing has that name."));
  }

  function take(one) {
    setOpen(false);
    pick(one);
  }

  input.oninput = () => offer(input.value);
  input.onfocus = () => input.select();
  input.onclick = () => list.hidden && offer("");
  input.onblur = () => setOpen(false);
  // So that the field keeps the focus, and the list stays for the click.
  list.onmousedown = (event) => event.preventDefault();
  list.onscroll = () => list.scrollTop + 2 * list.clientHeight > list.scrollHeight && offerMore();
  input.onkeydown = (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const closes = event.key === "Escape" && !list.hidden;
    if (event.isComposing || !(move || closes || event.key === "Enter")) return;
    event.preventDefault();
    event.stopPropagation();
    if (closes) setOpen(false);
    else if (list.hidden) offer(input.value);
    else if (found.length) move ? activate(active + move) : take(found[active]);
  };
}
