"use strict";
// The rules and the menu for a new game. The game is held while either is open.

function holdFor(dialog) {
  byId(dialog).showModal();
  proceed();
}

async function openRules() {
  byId("rules-text").replaceChildren();
  holdFor("rules");
  const { text } = await call("rules").catch(() => ({ text: NO_ANSWER }));
  byId("rules-text").replaceChildren(...text.replace(/\n {2}/g, " ").split("\n").filter(Boolean).map((line) => {
    if (line.startsWith("- ")) return element("p", line.slice(2), "rule");
    return element(/[a-z]/.test(line) ? "p" : "h2", line);
  }));
}

function fill(select, choices, chosen) {
  select.replaceChildren(...choices.map(([value, words]) => new Option(words, value)));
  select.value = chosen;
  return select;
}

function rivalFields(menu, number) {
  const [agent, memory] = menu.rivals[number] ?? menu.rivals.at(-1);
  const fields = element("div", "", "fields");
  const labels = [element("label", `Rival ${number + 1}`), element("label", "remembers")];
  labels[0].append(fill(element("select", "", "agent-choice"), menu.agents, agent));
  labels[1].append(fill(element("select", "", "memory-choice"), menu.memories, memory));
  fields.append(...labels);
  return fields;
}

function note(text, isError = false) {
  Object.assign(byId("menu-note"), { textContent: text, className: isError ? "error" : "" });
}

async function openMenu() {
  const isUnderWay = state?.last && !state.replays.length;
  note(isUnderWay ? "Dealing ends the game in progress." : "");
  byId("deal").disabled = true;
  holdFor("menu");
  const menu = await call("menu").catch(() => null);
  if (!menu || !state) return note(NO_ANSWER, true);
  fill(byId("task"), menu.tasks.map(([name]) => [name, name]), menu.task);
  byId("rival-count").value = menu.rivals.length;
  byId("rivals").replaceChildren(...[0, 1, 2].map((number) => rivalFields(menu, number)));
  byId("options").textContent = menu.options;
  byId("kept").hidden = !menu.options;
  byId("new-game").onchange = () => {
    byId("summary").textContent = menu.tasks[byId("task").selectedIndex][1];
    [...byId("rivals").children].forEach((fields, number) => {
      fields.hidden = number >= Number(byId("rival-count").value);
    });
  };
  byId("new-game").onchange();
  byId("deal").disabled = false;
}

async function deal() {
  const rivals = [...byId("rivals").children].filter((fields) => !fields.hidden)
    .map((fields) => [...fields.querySelectorAll("select")].map((select) => select.value));
  const choice = { task: byId("task").value, rivals, keeps_options: byId("keep").checked };
  const { turn } = state;
  note("Dealing. A task's first game takes some seconds to prepare.");
  byId("deal").disabled = true;
  const next = await call("new", { turn, ...choice }).catch(() => ({ turn, error: NO_ANSWER }));
  byId("deal").disabled = false;
  if (next.turn === turn) return note(next.error, true);
  accept(next);
  [isPaused, retry] = [false, null];
  byId("menu").close();
  scrollTo(0, 0);
  proceed();
}

byId("open-rules").onclick = openRules;
byId("open-menu").onclick = openMenu;
byId("cancel").onclick = () => byId("menu").close();
byId("new-game").onsubmit = (event) => {
  event.preventDefault();
  deal();
};
