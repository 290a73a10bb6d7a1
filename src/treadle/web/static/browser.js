// This is the list of tasks or items, with the chosen one's details beside it.

import { remember, remembered } from "./address.js";
import { CachedFetch } from "./api.js";
import { h } from "./dom.js";
import { List } from "./list.js";
import { TaskPanel } from "./task.js";

/** This shows the active task until the user chooses one. It never shows one that the list hides. */
export class TaskBrowser {
  #list = new List();
  #panel = new TaskPanel();
  #page = new CachedFetch();
  #current = null;
  #rows = [];
  #total = 0;

  /** Return the row whose details are shown, out of `all`. Call this before `view`. */
  current(all, workers) {
    const rows = (this.#rows = all.length > 1 ? this.#list.matching(all) : all);
    this.#total = all.length;
    const first = (...states) => rows.find((row) => states.includes(row.state));
    const named = (id) => rows.find((row) => row.id === id);
    const busy = workers.find((worker) => worker.task === this.#current) ?? workers[0];
    const row = named(remembered("task")) ?? named(busy?.task) ?? named(this.#current) ?? first("failed", "blocked") ?? first("pending") ?? rows[0];
    this.#current = row?.id;
    return row;
  }

  /** Choose the task `which(currentId)`. It is a function, as two key presses may come within one frame. */
  choose = (which) => {
    this.#current = which(this.#current);
    if (!this.#rows.some((row) => row.id === this.#current)) this.#list.showAll();
    remember("task", this.#current);
  };

  /** `load` fetches a task's page by its id, and `controls` returns the buttons for that page. */
  view(row, noun, version, load, controls) {
    if (!this.#total) return h("p.empty", null, "There are no tasks.");
    const page = row && this.#page.request(row.id, version, () => load(row.id));
    // Once the user turns to a task's controls, the details stay with that task.
    const stay = () => remember("task", row.id);
    const offered = page && (page.actions.length > 0 || row.toReview) && h("div.controls", { onclick: stay, oninput: stay }, controls(page));
    return h("div.browser", { class: this.#total === 1 && "single" },
      this.#total > 1 && this.#list.view(this.#rows, this.#total, noun, row?.id, this.choose),
      row && this.#panel.view(row, page, offered, this.#page.error));
  }
}
