"use strict";
// Drawing the page from the variables of table.js. Nothing here scrolls while a game goes on.
const FINGER = 44; // The width of a mark on a narrow screen, in pixels.
const NARROW = matchMedia("(max-width: 800px)");
const NO_ANSWER = "The table does not answer. Your game is safe while tournament play is running.";
const drawnFrom = new WeakMap();

function button(text, onclick, className = "") {
  return Object.assign(element("button", text, className), { onclick });
}

// An element that would come out the same is left alone, and so keeps its focus and scrolling.
function hasChanged(target, ...sources) {
  const key = JSON.stringify(sources);
  const isNew = drawnFrom.get(target) !== key;
  drawnFrom.set(target, key);
  return isNew;
}

function write(id, text) {
  if (hasChanged(byId(id), text)) byId(id).textContent = text;
}

const cardsInSight = () => state.shown.filter((card) => isShowing || card.stays);

function drawCards() {
  const table = byId("cards");
  document.body.style.setProperty("--width", state.width);
  document.body.style.setProperty("--rows", Math.ceil(state.backs.length / state.width));
  if (table.children.length !== state.backs.length) {
    table.replaceChildren(...state.backs.map((_, cell) => button("", () => move(`flip ${cell}`))));
  }
  const focused = Math.max([...table.children].indexOf(document.activeElement), 0);
  state.backs.forEach((back, cell) => {
    const card = table.children[cell];
    const face = cardsInSight().find((each) => each.cell === cell);
    const isEmptied = !back && state.shown.some((each) => each.cell === cell);
    card.tabIndex = cell === focused ? 0 : -1;
    card.setAttribute("aria-disabled", !canMove() || !state.legal.includes(`flip ${cell}`));
    if (!hasChanged(card, face, back, isEmptied, state.width)) return;
    card.className = `card ${face ? "flipped" : back ? "" : isEmptied ? "hole emptied" : "hole"}`;
    // A lone card grows while it is shown, and inward at an edge. Several would hide each other.
    const across = { 0: "left", [state.width - 1]: "right" }[cell % state.width] ?? "center";
    card.style.transformOrigin = `${across} ${cell < state.width ? "top" : "center"}`;
    card.classList.toggle("passing", Boolean(face) && !face.stays && state.shown.length === 1);
    card.innerHTML = face?.picture ?? back ?? "";
    card.setAttribute("aria-label", `${cell}: ${face?.name ?? (back ? "face down" : "hole")}`);
  });
}

function drawSeats() {
  const seats = byId("seats");
  const plain = state.seats.map((seat) => seat.without_marks ?? seat.picture);
  const headings = state.seats.map((seat) => [seat.title, seat.standing, seat.name]);
  if (hasChanged(seats, plain, headings, state.seat)) {
    seats.replaceChildren(...state.seats.map((seat, number) =>
      seatPanel(seat, number === state.seat ? "" : seat.name, plain[number])));
    const { width, height } = seats.querySelector("svg").viewBox.baseVal;
    seats.className = height > width / 4 ? "boards" : "";
  }
  [...seats.children].forEach(({ classList }, number) => {
    classList.toggle("own", number === state.seat);
    classList.toggle("moving", isShowing ? number === state.actor : state.seats[number].is_moving);
    classList.toggle("hit", isShowing && number === state.victim);
  });
  if (hasChanged(byId("log"), state.log, state.log_victims)) {
    byId("log").replaceChildren(...state.log.map((line, index) =>
      element("li", line, state.log_victims[index] === state.seat ? "suffered" : "")));
  }
}

// On a narrow screen, a board grows until its marks suit a finger, and can be panned.
function enlargeMarks() {
  for (const frame of byId("chooser").querySelectorAll(".drawing")) {
    const board = frame.querySelector("svg");
    board.style.width = "";
    if (!NARROW.matches) continue;
    const boxes = () => [...board.querySelectorAll("[data-action]")].map((each) => each.getBoundingClientRect());
    const smallest = Math.min(...boxes().map((box) => box.width));
    board.style.width = `${100 * Math.max(FINGER / smallest, 1)}%`;
    const edges = boxes().flatMap((box) => [box.left, box.right]);
    const middle = (Math.min(...edges) + Math.max(...edges)) / 2;
    frame.scrollLeft += middle - frame.getBoundingClientRect().left - frame.clientWidth / 2;
  }
}

function drawChoices() {
  const chooser = byId("chooser");
  const labels = state.legal.length && !isShowing ? state.labels : {};
  const marked = isShowing ? [] : state.seats.filter((seat) => seat.without_marks);
  if (hasChanged(chooser, marked)) {
    chooser.hidden = !marked.length;
    const heading = element("h2", "Choose a yellow mark.");
    heading.append(element("small", " Drag to see more."));
    chooser.replaceChildren(heading, ...marked.map((seat) => seatPanel(seat, "", seat.picture)));
    chooser.classList.toggle("several", marked.length > 1);
    for (const mark of chooser.querySelectorAll("[data-action]")) {
      mark.setAttribute("aria-label", labels[mark.dataset.action] ?? mark.dataset.action);
    }
    enlargeMarks();
  }
  const onBoards = [...chooser.querySelectorAll("[data-action]")].map((mark) => mark.dataset.action);
  const others = Object.entries(labels).filter(([name]) => !onBoards.includes(name));
  const canSkip = state.is_out && !state.ending;
  if (hasChanged(byId("choices"), others, canSkip)) {
    byId("choices").replaceChildren(
      ...others.map(([name, label]) => button(label, () => move(name), name === "decline" ? "" : "primary")),
      ...(canSkip ? [button("Skip ahead", skipAhead)] : []));
  }
}

function rankingPanel({ headline, reason, rows }) {
  const [panel, table] = [element("section", "", "ranking"), element("table")];
  for (const { place, seat, agent, standing } of rows) {
    const cells = [element("th", `${place}.`), element("td"), element("td", `${standing} `)];
    cells[1].append(seatName(state.seats[seat]));
    cells[2].append(element("bdi", seat === state.seat ? "" : agent, "agent"));
    table.insertRow().append(...cells);
  }
  panel.append(element("h2", headline), element("p", reason), table);
  return panel;
}

function memoryPanel({ found, chances, recall, memory }) {
  const panel = element("section", "", "memory");
  const meter = Object.assign(element("meter"), { max: chances, value: found, hidden: !chances });
  panel.append(element("h2", "Your memory"), meter, element("p", recall), element("p", memory));
  return panel;
}

function drawEnd() {
  const ending = isShowing ? null : state.ending;
  document.body.classList.toggle("over", Boolean(ending));
  if (!hasChanged(byId("end"), ending, ending && state.turn)) return;
  byId("end").hidden = !ending;
  scrollTo(0, 0); // A game has ended, or another has begun.
  if (!ending) return;
  byId("verdict").replaceChildren(...ending.rankings.map(rankingPanel), memoryPanel(ending));
  const link = (text, href, more) => Object.assign(element("a", text), { href }, more);
  const links = state.replays.flatMap((task, index) => [
    link(`Watch the replay of ${task}`, `/replay/${index}.html`, { target: "_blank" }),
    link("Download it", `/replay/${index}.json`, { download: `${task}.json` }),
  ]);
  const [text, action] = links.length ? ["Play again", openMenu] : ["Next task", () => send("next")];
  byId("onward").replaceChildren(button(text, action, "primary"), ...links, element("span", ending.saved));
}

// While a move is on display, the headline is still about whoever made it.
function headline() {
  if (isPaused) return ["Paused.", canMove() ? state.prompt : ""];
  if (!isShowing) return [state.prompt, state.advice];
  return [state.actor === state.seat ? "Your move" : `${state.seats[state.actor].title}'s move`, ""];
}

function news() {
  if (retry) return [NO_ANSWER, "error"];
  if (state.error) return [state.error, "error"];
  if (isShowing) return [state.last, state.victim === state.seat ? "alarm" : ""];
  if (state.alarm && state.legal.length) return [state.alarm, "alarm"];
  return state.last ? [state.lasting, ""] : [`${state.goal} New here? Open the Rules.`, ""];
}

function draw() {
  const isStuck = Boolean(retry || state?.is_stuck) && !isWaiting;
  document.body.setAttribute("aria-busy", !isStuck && !(isSettled() && !isForRivals()));
  byId("retry").hidden = !isStuck;
  write("pause", isPaused ? "Resume" : "Pause");
  byId("pause").classList.toggle("primary", isPaused);
  const [text, kind] = state || retry ? news() : ["", ""];
  write("last", text);
  byId("news").className = kind;
  if (!state) return;

  const [prompt, advice] = headline();
  write("title", state.task.replaceAll("_", " "));
  write("clock", state.clock);
  write("prompt", prompt);
  write("advice", advice);
  // A phone may be scrolled away from the card, so the bar has it too.
  const thumbnail = text === state.last && cardsInSight().at(-1);
  if (hasChanged(byId("thumbnail"), thumbnail)) byId("thumbnail").innerHTML = thumbnail?.picture ?? "";
  drawCards();
  drawSeats();
  drawChoices();
  drawEnd();
}
