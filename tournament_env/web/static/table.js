"use strict";
// The course of a game: asking the server, showing each move for a while, pausing and retrying.
const RETRY_DELAYS = [200, 600]; // A repeated move does no harm, since it names its position.
const PATIENCE = 120000;
let state = null;
let isShowing = false; // The last move is on display, and the next must wait.
let isWaiting = false; // For the server.
let isPaused = false;
let retry = null; // After a request has failed: what sends it again.
let timer = null;
const stopwatch = { total: 0, since: null };

const isHeld = () => isPaused || document.hidden || Boolean(document.querySelector("dialog[open]"));
const isSettled = () => Boolean(state) && !isShowing && !isWaiting && !retry;
const canMove = () => isSettled() && state.legal.length > 0;
const isForRivals = () => !state.legal.length && !state.ending && !state.is_stuck;

async function call(route, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const request = body ? { ...post, body: JSON.stringify(body) } : {};
  for (const delay of [...RETRY_DELAYS, null]) {
    try {
      const signal = AbortSignal.timeout(PATIENCE);
      const response = await fetch(`/api/${route}`, { ...request, signal });
      if (!response.ok) throw new Error(`${route}: status ${response.status}`);
      return await response.json();
    } catch (error) {
      if (delay === null) throw error;
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
  }
}

function accept(next) {
  const hasChanged = next.turn !== state?.turn;
  // If an answer was lost, the server refuses the repeat, but has made the move all the same.
  if (hasChanged && !next.is_stuck) delete next.error;
  if (hasChanged) stopwatch.total = 0;
  // What happened before the page was loaded is not shown again.
  isShowing = Boolean(state) && hasChanged && next.last !== "";
  state = next;
}

async function send(verb, fields = {}) {
  if (isWaiting) return;
  [isWaiting, retry] = [true, null];
  proceed();
  try {
    accept(await call(verb, verb === "state" ? null : { turn: state.turn, ...fields }));
  } catch {
    retry = () => send(verb, fields);
  }
  isWaiting = false;
  proceed();
}

function timeToShow() {
  const pace = Number(byId("pace").value);
  const isTurningBack = state.shown.some((card) => !card.stays) && !state.is_taken;
  if (state.victim === state.seat) return 2 * pace;
  if (isTurningBack || state.victim !== null) return pace;
  if (state.actor === state.seat && state.legal.length) return state.is_taken ? pace / 3 : 0;
  return state.shown.length ? pace : pace / 2;
}

// A response time leaves out the time that the game was held.
function runStopwatch(isRunning) {
  const now = performance.now();
  stopwatch.total += now - (stopwatch.since ?? now);
  stopwatch.since = isRunning ? now : null;
}

function proceed() {
  clearTimeout(timer);
  runStopwatch(canMove() && !isHeld());
  draw();
  if (!state || isWaiting || retry || isHeld()) return;
  if (isShowing) {
    timer = setTimeout(() => {
      isShowing = false;
      proceed();
    }, timeToShow());
  } else if (isForRivals()) {
    send("advance");
  }
}

function move(action) {
  if (!canMove()) return;
  runStopwatch(false);
  send("move", { action, seconds: Math.min(stopwatch.total / 1000, 1e6) });
}

function skipAhead() {
  isShowing = false;
  if (isWaiting) setTimeout(skipAhead, 20);
  else send("finish");
}

byId("pause").onclick = () => {
  isPaused = !isPaused;
  proceed();
};
byId("retry").onclick = () => (retry ? retry() : send("advance"));
byId("chooser").onclick = byId("chooser").onkeydown = (event) => {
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
  if (!canMove()) return;
  move(byId("move").value);
  byId("move").value = "";
};
byId("pace").value = sessionStorage.pace ?? byId("pace").value;
byId("pace").onchange = () => {
  sessionStorage.pace = byId("pace").value;
  proceed();
};
document.onvisibilitychange = byId("rules").onclose = byId("menu").onclose = proceed;
window.onresize = enlargeMarks;
send("state");
