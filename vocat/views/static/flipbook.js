// Plays a list of [picture, caption] frames, with a button and a slider.

const FRAME_MS = 120;

function render({ model, el }) {
  el.classList.add("vocat-flipbook");
  el.onkeydown = (event) => event.stopPropagation(); // Or JupyterLab would take the arrow keys.
  el.innerHTML = `
    <div>
      <button type="button">Play</button>
      <label><span></span><input type="range" value="0"></label>
    </div>
    <p></p>
    <img decoding="sync" alt="">`;
  const [button, unit, slider, caption, picture] = el.querySelectorAll("button, span, input, p, img");
  const atEnd = () => slider.value === slider.max;
  let timer = null;

  function show() {
    const frames = model.get("frames");
    slider.max = frames.length - 1;
    [picture.src, caption.textContent] = frames[slider.value];
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  }

  function play() {
    if (atEnd()) slider.value = 0;
    button.textContent = "Pause";
    timer = setInterval(() => {
      slider.stepUp();
      show();
      if (atEnd()) pause();
    }, FRAME_MS);
    show();
  }

  unit.textContent = model.get("unit");
  button.onclick = () => (timer === null ? play() : pause());
  slider.oninput = show;
  model.on("change:frames", show);
  show();
  return pause;
}

export default { render };
