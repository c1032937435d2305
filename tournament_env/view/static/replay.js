"use strict";
// Only our own drawings go in as markup. Names and events go in as text.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const last = data.frames.length - 1;
const code = (letters, cell) => letters.charCodeAt(cell) - 65;
let timer = null;

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function card(frame, cell, face, mark) {
  const isHole = !code(frame.truth, cell);
  const made = element("div", "", `card ${isHole ? "hole" : mark}`);
  made.classList.toggle("flipped", frame.flipped.includes(cell));
  if (!isHole) made.innerHTML = data.faces[face] || data.backs[cell];
  made.title = `${cell} ${data.names[face]} ${isHole ? "hole" : mark}`;
  return made;
}

function markOf(frame, beliefs, cell) {
  const belief = code(beliefs, cell);
  if (!belief) return code(frame.shown, cell) ? "forgotten" : "";
  return belief === code(frame.truth, cell) ? "known" : "false";
}

function seatPanel(frame, seat) {
  const panel = element("div", "", frame.mover === seat ? "seat moving" : "seat");
  const [title, picture] = [element("p"), element("div")];
  title.append(element("b", `player_${seat}`), ` (${data.agents[seat]}): ${frame.status[seat]}`);
  picture.innerHTML = data.panels[frame.panels[seat]];
  panel.append(title, picture);
  return panel;
}

function show(step) {
  byId("timeline").value = step;
  const at = byId("timeline").valueAsNumber;
  const frame = data.frames[at];
  const beliefs = frame.beliefs[byId("seat").selectedIndex];
  const cells = [...frame.truth].map((_, cell) => cell);
  byId("count").textContent = `Step ${at} of ${last}`;
  byId("event").textContent = frame.text;
  byId("truth").replaceChildren(...cells.map((cell) =>
    card(frame, cell, code(frame.truth, cell), code(frame.shown, cell) ? "" : "unshown")));
  byId("memory").replaceChildren(...cells.map((cell) =>
    card(frame, cell, code(beliefs, cell), markOf(frame, beliefs, cell))));
  const count = (mark) => byId("memory").querySelectorAll(`.${mark}`).length;
  byId("tally").textContent =
    `${count("known")} known, ${count("forgotten")} forgotten (?), ${count("false")} false (✗).`;
  byId("seats").replaceChildren(...data.agents.map((_, seat) => seatPanel(frame, seat)));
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
data.agents.forEach((name, seat) =>
  byId("seat").append(element("option", `player_${seat}: ${name} (${data.memories[seat]})`)));
data.frames.forEach((frame, step) => {
  if (!frame.is_attack) return;
  const mark = element("button", "▲");
  mark.style.left = `${(100 * step) / last}%`;
  mark.title = mark.ariaLabel = frame.text;
  mark.onclick = () => show(step);
  byId("marks").append(mark);
});
byId("timeline").oninput = byId("seat").onchange = () => move(0);
byId("back").onclick = () => move(-1);
byId("forward").onclick = () => move(1);
byId("play").onclick = togglePlay;
document.onkeydown = (event) => {
  const steps = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (steps && !event.target.matches("input, select")) move(steps);
};
show(0);
