"use strict";
// What the table and the replay page share.
// Only our own drawings go in as markup. Names and events go in as text.
const byId = (id) => document.getElementById(id);

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function drawing(svg) {
  return Object.assign(element("div", "", "drawing"), { innerHTML: svg });
}

function seatName(seat) {
  const name = element("b", seat.title, "who");
  name.style.setProperty("--seat", seat.ink);
  return name;
}

function seatPanel(seat, agent, svg) {
  const [panel, title] = [element("div", "", "seat"), element("p")];
  title.append(seatName(seat), element("span", seat.standing), element("bdi", agent, "agent"));
  panel.append(title, drawing(svg));
  return panel;
}
