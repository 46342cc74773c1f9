// Shows a batch of pictures, and sends each label to Python, which answers with a new state.

const CLASS_KEYS = "1234567890";

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function render({ model, el }) {
  el.classList.add("vocat-labeller");
  el.tabIndex = 0;
  el.innerHTML = `
    <div class="bar">
      <span class="classes"></span>
      <input placeholder="new label, then Enter" aria-label="new label">
      <button type="button" name="skip"><kbd>s</kbd> skip</button>
      <button type="button" name="undo"><kbd>u</kbd> undo</button>
    </div>
    <div class="cards"></div>
    <p role="status"></p>
    <p role="alert"></p>
    <small>Click a picture or use the arrow keys, then press its label's number. Enter accepts a guess.</small>`;
  const [typed, cards] = [el.querySelector("input"), el.querySelector(".cards")];
  const state = () => model.get("state");
  const sent = new Set(); // Fast fingers move on before Python has answered.
  let current = null;

  const isOpen = (card) => !card.label && !card.skipped && !sent.has(card.name);

  function select(name) {
    current = name;
    for (const figure of cards.children) figure.ariaSelected = figure.dataset.name === name;
  }

  function give(label) {
    if (current === null) return;
    model.send({ name: current, label });
    sent.add(current);
    select(state().cards.find(isOpen)?.name ?? null);
  }

  function undo() {
    sent.clear();
    current = null;
    model.send({ undo: "last" });
  }

  function move(step) {
    const names = state().cards.map((card) => card.name);
    select(names.at((names.indexOf(current) + step) % names.length) ?? null);
  }

  function drawCard({ name, label, guess, skipped }) {
    const caption = label || (skipped ? "skipped" : guess ? `${guess}?` : "no label yet");
    const figure = element(
      "figure",
      { className: label ? "labelled" : "", title: name, onclick: () => select(name) },
      element("img", { src: model.get("pictures")[name] ?? "", alt: name, decoding: "sync" }),
      element("figcaption", {}, caption),
    );
    figure.dataset.name = name;
    return figure;
  }

  function drawClass(label, number) {
    const key = number < CLASS_KEYS.length ? [element("kbd", {}, CLASS_KEYS[number]), " "] : [];
    const onclick = () => {
      give(label);
      el.focus(); // This button is about to be drawn again.
    };
    return element("button", { type: "button", onclick }, ...key, label);
  }

  function draw() {
    const { classes, cards: shown, status, problem } = state();
    for (const card of shown) if (card.label || card.skipped) sent.delete(card.name);
    if (problem) sent.clear();
    el.querySelector(".classes").replaceChildren(...classes.map(drawClass));
    cards.replaceChildren(...shown.map(drawCard));
    el.querySelector("[role=status]").textContent = shown.length ? status : `${status} All done.`;
    el.querySelector("[role=alert]").textContent = problem;
    const stays = shown.some((card) => card.name === current);
    select(stays ? current : (shown.find(isOpen)?.name ?? null));
  }

  el.onkeydown = (event) => {
    event.stopPropagation(); // Or JupyterLab would take the keys as its own shortcuts.
    if (event.target === typed) {
      if (event.key !== "Enter" || !typed.value.trim()) return;
      give(typed.value);
      typed.value = "";
      return el.focus();
    }
    const guess = state().cards.find((card) => card.name === current)?.guess;
    const label = state().classes[CLASS_KEYS.indexOf(event.key)];
    const action = {
      Enter: () => guess && give(guess),
      s: () => give(""),
      u: undo,
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
    }[event.key] ?? (label && (() => give(label)));
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
  el.querySelector("[name=skip]").onclick = () => give("");
  el.querySelector("[name=undo]").onclick = undo;
  model.on("change:state", draw);
  draw();
}

export default { render };
