"use strict";
// Only the server's own drawings go in as markup. Names and events go in as text.
const byId = (id) => document.getElementById(id);
const ON_BOARD = /^(lay|clear|obstacle|block) /;
const NEAREST = { block: "nearest" };
let state = null;
let isBusy = true; // A request is under way, or a card is being shown.
let timer = null;

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function button(text, onclick) {
  return Object.assign(element("button", text), { onclick });
}

async function request(verb, action) {
  clearTimeout(timer);
  isBusy = true;
  document.body.ariaBusy = "true";
  const body = JSON.stringify({ turn: state?.turn, action });
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  try {
    state = await (await fetch(`/api/${verb}`, verb === "state" ? {} : post)).json();
  } catch {
    return say("The table has stopped. Start it again with tournament play.", true);
  }
  const isNews = !state.error && state.last !== "";
  const fades = isNews && state.shown.some((card) => !card.stays);
  const pause = fades || (isNews && !state.legal.length) ? Number(byId("pace").value) : 0;
  draw(isNews);
  (state.verdict ? byId("end") : byId("cards")).scrollIntoView(NEAREST);
  timer = setTimeout(settle, fades ? pause : pause / 2);
}

function settle() {
  isBusy = false;
  draw(false);
  if (!state.legal.length && !state.verdict && !state.is_stuck) return request("advance");
  document.body.ariaBusy = "false";
  document.querySelector("#seats [data-action]")?.closest(".seat").scrollIntoView(NEAREST);
}

function move(action) {
  if (!isBusy) request("move", action);
}

function say(text, isError = false) {
  byId("last").textContent = text;
  byId("last").classList.toggle("error", isError);
}

function drawCards(showsAll) {
  const table = byId("cards");
  table.style.setProperty("--width", state.width);
  table.style.setProperty("--rows", Math.ceil(state.backs.length / state.width));
  // The buttons stay, so that the keyboard's place does too.
  if (table.children.length !== state.backs.length) {
    table.replaceChildren(...state.backs.map((_, cell) => button("", () => move(`flip ${cell}`))));
  }
  const focused = Math.max([...table.children].indexOf(document.activeElement), 0);
  state.backs.forEach((back, cell) => {
    const card = table.children[cell];
    const face = state.shown.find((each) => each.cell === cell && (showsAll || each.stays));
    card.className = `card ${face ? "flipped" : back ? "" : "hole"}`;
    // A card grows while it is shown, and inward at an edge. One that stays would hide others.
    const across = { 0: "left", [state.width - 1]: "right" }[cell % state.width] ?? "center";
    card.style.transformOrigin = `${across} ${cell < state.width ? "top" : "center"}`;
    card.classList.toggle("passing", Boolean(face) && !face.stays);
    card.innerHTML = face?.picture ?? back ?? "";
    card.tabIndex = cell === focused ? 0 : -1;
    card.ariaLabel = `${cell}: ${face?.name ?? (back ? "face down" : "hole")}`;
    card.ariaDisabled = isBusy || !state.legal.includes(`flip ${cell}`);
  });
}

function drawSeats() {
  byId("seats").className = state.title.startsWith("maze") ? "boards" : "";
  byId("seats").replaceChildren(...state.seats.map((seat, number) => {
    const panel = element("div", "", seat.is_moving ? "seat moving" : "seat");
    const [title, picture] = [element("p"), element("div")];
    title.append(element("b", `player_${number}`), ` (${seat.name}): ${seat.status}`);
    picture.innerHTML = seat.picture;
    panel.classList.toggle("own", number === state.seat);
    panel.append(title, picture);
    return panel;
  }));
}

function drawEnd() {
  byId("end").hidden = !state.verdict;
  byId("verdict").replaceChildren(...(state.verdict ?? []).map((line) => element("li", line)));
  const link = (text, href, more) => Object.assign(element("a", text), { href }, more);
  const links = state.replays.flatMap((task, index) => [
    link(`Watch the replay of ${task}`, `/replay/${index}.html`, { target: "_blank" }),
    link("Save it", `/replay/${index}.json`, { download: `${task}.json` }),
  ]);
  const onward = links.length ? links : [button("Next task", () => request("next"))];
  byId("onward").replaceChildren(...onward);
}

function draw(showsAll) {
  const offered = isBusy ? [] : state.legal.filter((name) => !name.startsWith("flip"));
  const buttons = offered.filter((name) => !ON_BOARD.test(name)).map((name) =>
    button(name.replace(/^spoil /, "spoil player_"), () => move(name)));
  if (state.is_out && !state.verdict) buttons.push(button("Skip ahead", () => request("finish")));
  const hint = offered.some((name) => ON_BOARD.test(name)) ? " Click a yellow mark." : "";
  byId("title").textContent = state.title;
  byId("prompt").textContent = isBusy && state.legal.length ? "Look…" : state.prompt + hint;
  byId("choices").replaceChildren(...buttons);
  byId("log").replaceChildren(...state.log.map((line) => element("li", line)));
  const isTurnedBack = !showsAll && state.last.includes("turned back");
  say(state.error ?? (isTurnedBack ? "" : state.last), Boolean(state.error));
  drawCards(showsAll);
  drawSeats();
  drawEnd();
}

byId("seats").onclick = byId("seats").onkeydown = (event) => {
  const action = event.target.dataset.action;
  if (action && [undefined, "Enter", " "].includes(event.key)) {
    event.preventDefault();
    move(action);
  }
};
byId("cards").onkeydown = (event) => {
  const cards = [...byId("cards").children];
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -state.width, ArrowDown: state.width };
  if (event.key in steps) {
    event.preventDefault();
    cards[cards.indexOf(event.target) + steps[event.key]]?.focus();
  }
};
byId("typed").onsubmit = (event) => {
  event.preventDefault();
  if (isBusy) return;
  move(byId("move").value);
  byId("move").value = "";
};
byId("open-rules").onclick = async () => {
  const { text } = await (await fetch("/api/rules")).json();
  byId("rules-text").textContent = text.replace(/\n  /g, " ");
  byId("rules").showModal();
};
byId("pace").value = sessionStorage.pace ?? byId("pace").value;
byId("pace").onchange = () => { sessionStorage.pace = byId("pace").value; };
request("state");
