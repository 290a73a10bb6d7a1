// This module lists the tasks of a run or the items of a job.
// Only the rows in sight exist as elements, so that a long list stays quick.

import { remember, remembered } from "./address.js";
import { h, redraw } from "./dom.js";
import { mark, taskName } from "./parts.js";
import { count, joined } from "./words.js";

const ROW_HEIGHT = 36;
const MOST_ROWS = 16;
const SPARE_ROWS = 8; // This many more rows are drawn above and below those in sight.
const FILTERS = {
  All: () => true,
  Unfinished: (row) => !["done", "completed", "skipped", "held"].includes(row.state),
  "Failed or blocked": (row) => ["failed", "blocked"].includes(row.state),
  Done: (row) => ["done", "completed"].includes(row.state),
  "To review": (row) => row.toReview,
};

const filterName = () => Object.keys(FILTERS).find((name) => name === remembered("show")) ?? "All";

export class List {
  #scrollTop = 0;
  #revealed = null;

  /** Return the rows that pass the search and the filter. Each has `id`, `label`, `title`, `state` and `attempts`. */
  matching(all) {
    const search = (remembered("search") ?? "").trim().toLowerCase();
    const matches = (row) => !search || row.id.toLowerCase() === search || `${row.label} ${row.title}`.toLowerCase().includes(search);
    return all.filter(FILTERS[filterName()]).filter(matches);
  }

  /** Clear the search and the filter. */
  showAll() {
    for (const name of ["search", "show"]) remember(name, null);
  }

  /** Show the `rows` that match, out of `total`. */
  view(rows, total, noun, chosen, choose) {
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
    // This ties a field to the value that the address keeps under `name`.
    const remembering = (name, value) => ({
      oninput: (event) => {
        remember(name, event.target.value);
        this.#revealed = null;
      },
      after: (field) => field.value !== value() && (field.value = value()),
    });
    const box = { role: "listbox", tabindex: 0, "aria-label": `${noun}s`, onkeydown, onscroll, after: reveal };
    return h("section.panel.list", { "aria-label": `List of ${noun.toLowerCase()}s` },
      h("div.tools", null,
        h("input", {
          type: "search",
          "aria-label": "Search",
          placeholder: `Search ${count(total, noun.toLowerCase())}`,
          ...remembering("search", () => remembered("search") ?? ""),
        }),
        h("select", { "aria-label": "Show", ...remembering("show", filterName) },
          Object.keys(FILTERS).filter((name) => noun === "Task" || name !== "To review").map((name) => h("option", null, name)))),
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
    "aria-label": joined(`${row.label} ${row.title}`, row.state, attempts, row.later && "in a later run", row.toReview && "to review"),
    "aria-selected": chosen,
    "aria-posinset": index + 1,
    "aria-setsize": total,
    onclick: () => choose(() => row.id),
  };
  return h("div.row", props, mark(row.state), h("span.what", null, taskName(row)), h("span.facts", null, attempts, row.toReview && h("span.unreviewed", { title: "To review" })));
}
