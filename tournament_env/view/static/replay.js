const data = JSON.parse(byId("data").textContent);
const last = data.frames.length - 1;
const code = (letters, cell) => letters.charCodeAt(cell) - 65;
let timer = null;

function card(frame, cell, face, mark) {
  const isTaken = frame.is_taken && cell in frame.flipped;
  const isHole = !code(frame.truth, cell);
  if (isTaken) [face, mark] = [frame.flipped[cell], "emptied"];
  else if (isHole) [face, mark] = [0, "hole"];
  const made = element("div", "", `card ${mark}`);
  made.classList.toggle("flipped", cell in frame.flipped && !isTaken);
  if (face || !isHole) made.innerHTML = data.faces[face] || data.backs[cell];
  // A card's back has its number already.
  if (face || isHole) made.append(element("span", cell, "number"));
  made.title = [`Cell ${cell}`, data.names[face], isTaken ? "taken" : mark].filter(Boolean).join(", ");
  return made;
}

function trueCard(frame, cell) {
  const isShown = code(frame.shown, cell) || cell in frame.flipped;
  const face = isShown || byId("unflipped").checked ? code(frame.truth, cell) : 0;
  return card(frame, cell, face, face && !isShown ? "unshown" : "");
}

function believedCard(frame, cell, seat) {
  const belief = code(frame.beliefs[seat], cell);
  if (belief) return card(frame, cell, belief, belief === code(frame.truth, cell) ? "known" : "false");
  if (code(frame.were_held[seat], cell)) return card(frame, cell, 0, "forgotten");
  return card(frame, cell, 0, code(frame.shown, cell) ? "unnoticed" : "");
}

function show(step) {
  byId("timeline").value = step;
  const at = byId("timeline").valueAsNumber;
  const [frame, chosen] = [data.frames[at], byId("seat").selectedIndex];
  const cells = [...frame.truth].map((_, cell) => cell);
  byId("count").textContent = `Step ${at} of ${last}`;
  byId("event").textContent = frame.text;
  byId("event").classList.toggle("attack", frame.victim !== null);
  byId("truth").replaceChildren(...cells.map((cell) => trueCard(frame, cell)));
  byId("memory").replaceChildren(...cells.map((cell) => believedCard(frame, cell, chosen)));
  const count = (mark) => byId("memory").querySelectorAll(`.${mark}`).length;
  byId("tally").textContent = `${count("known")} known, ${count("forgotten")} forgotten (?), ` +
    `${count("unnoticed")} never noticed (–), ${count("false")} false (✗).`;
  byId("seats").replaceChildren(...frame.seats.map((seat, number) => {
    const panel = seatPanel(seat, data.agents[number], data.panels[frame.panels[number]]);
    panel.classList.toggle("moving", number === frame.actor);
    panel.classList.toggle("hit", number === frame.victim);
    const words = `${seat.title}: player_${number}, ${data.agents[number]} (${data.memories[number]})`;
    if (byId("seat").options[number].text !== words) byId("seat").options[number].text = words;
    return panel;
  }));
  if (at === last && timer) togglePlay();
}

const move = (steps) => show(byId("timeline").valueAsNumber + steps);

function togglePlay() {
  if (!timer && byId("timeline").valueAsNumber === last) show(0);
  timer = timer ? clearInterval(timer) : setInterval(() => move(1), 600);
  byId("play").textContent = timer ? "Pause" : "Play";
}

document.title = byId("title").textContent = `Replay of ${data.env}`;
document.body.style.setProperty("--width", data.width);
byId("timeline").max = last;
byId("unflipped").checked = data.shows_unflipped;
byId("seat").append(...data.agents.map(() => element("option")));
byId("seat").selectedIndex = data.seat;
data.frames.forEach((frame, step) => {
  if (frame.victim === null) return;
  const mark = element("button", "▲");
  mark.style.left = `${(100 * step) / last}%`;
  mark.title = mark.ariaLabel = frame.text;
  mark.onclick = () => show(step);
  byId("marks").append(mark);
});
byId("timeline").oninput = byId("seat").onchange = byId("unflipped").onchange = () => move(0);
byId("back").onclick = () => move(-1);
byId("forward").onclick = () => move(1);
byId("play").onclick = togglePlay;
document.onkeydown = (event) => {
  const steps = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (steps && !event.target.matches("#timeline, select")) move(steps);
};
show(0);
