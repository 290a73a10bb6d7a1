// This module lists the tasks of a run or the items of a job.
// Only the rows in sight exist as elements, so that a long list stays quick.

import { h, redraw } from "./dom.js";
import { mark } from "./parts.js";
import { count, joined } from "./words.js";

const ROW_HEIGHT = 36;
const MOST_ROWS = 16;
const SPARE_ROWS = 8; // This many more rows are drawn above and below those in sight.
const FILTERS = {
  All: () => true,
  Unfinished: (row) => !["done", "completed", "skipped", "held"].includes(row.state),
  "Failed or blocked": (row) => ["failed", "blocked"].includes(row.state),
  Done: (row) => ["done", "completed"].includes(row.state),
};

export class List {
  #scrollTop = 0;
  #search = "";
  #filter = "All";
  #revealed = null;

  /** Show the rows `all`. Each has `id`, `label`, `title`, `state` and `attempts`. */
  view(all, noun, chosen, choose) {
    const matches = (row) => !this.#search || `${row.label} ${row.title}`.toLowerCase().includes(this.#search);
    const rows = all.filter((row) => FILTERS[this.#filter](row) && matches(row));
    const chosenIndex = rows.findIndex((row) => row.id === chosen);
    const first = Math.max(0, Math.min(Math.floor(this.#scrollTop / ROW_HEIGHT), rows.length - MOST_ROWS) - SPARE_ROWS);
    const visible = rows.slice(first, first + MOST_ROWS + 2 * SPARE_ROWS);
    const onkeydown = (event) => {
      const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity };
      if (!(event.key in moves) || !rows.length) return;
      event.preventDefault();
      choose((from) => {
        const index = rows.findIndex((row) => row.id === from) + moves[event.key];
        return rows[Math.max(0, Math.min(rows.length - 1, index))].id;
      });
    };
    const onscroll = (event) => {
      this.#scrollTop = event.target.scrollTop;
      redraw();
    };
    const reveal = (frame) => {
      if (chosenIndex < 0 || this.#revealed === chosen) return;
      this.#revealed = chosen;
      const [highest, lowest] = [(chosenIndex + 2) * ROW_HEIGHT - frame.clientHeight, (chosenIndex - 1) * ROW_HEIGHT];
      frame.scrollTop = Math.min(lowest, Math.max(highest, frame.scrollTop));
    };
    const onFilter = (change) => (event) => {
      change(event.target.value);
      this.#revealed = null;
      redraw();
    };
    const box = { role: "listbox", tabindex: 0, "aria-label": `${noun}s`, onkeydown, onscroll, after: reveal };
    return h("section.panel.list", { "aria-label": `List of ${noun.toLowerCase()}s` },
      h("div.tools", null,
        h("input", {
          type: "search",
          "aria-label": "Search",
          placeholder: `Search ${count(all.length, noun.toLowerCase())}`,
          oninput: onFilter((text) => (this.#search = text.trim().toLowerCase())),
        }),
        h("select", { "aria-label": "Show", onchange: onFilter((name) => (this.#filter = name)) },
          Object.keys(FILTERS).map((name) => h("option", null, name)))),
      h("div.rows", { ...box, "aria-activedescendant": visible.includes(rows[chosenIndex]) ? `row-${chosenIndex}` : null },
        h("div.spacer", { style: `height: ${rows.length * ROW_HEIGHT}px` },
          visible.map((row, index) => option(row, first + index, rows.length, row.id === chosen, choose)))),
      !rows.length && h("p.note", null, "Nothing matches."));
  }
}

function option(row, index, total, chosen, choose) {
  const attempts = row.attempts > 1 && count(row.attempts, "attempt");
  const props = {
    key: row.id,
    id: `row-${index}`,
    role: "option",
    style: `top: ${index * ROW_HEIGHT}px; height: ${ROW_HEIGHT}px`,
    "aria-label": joined(`${row.label} ${row.title}`, row.state, attempts),
    "aria-selected": chosen,
    "aria-posinset": index + 1,
    "aria-setsize": total,
    onclick: () => choose(() => row.id),
  };
  return h("div.row", props, mark(row.state), h("span.what", null, h("b", null, row.label), " ", row.title), h("span.facts", null, attempts));
}
