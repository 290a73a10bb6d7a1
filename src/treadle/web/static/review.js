// This knows which tasks of a run have commits that nobody has accepted, here or in treadle review.

import { CachedFetch, call, runUrl } from "./api.js";
import { button, post } from "./parts.js";
import { now } from "./words.js";

// The server reads every run of the repository to answer, so it is not asked after each event.
const LIVE_RUN_SECONDS = 30;
const NONE = new Map();

export class Unreviewed {
  #commits = new CachedFetch();
  #asked = 0;

  constructor() {
    // The user may come back from a review in the terminal.
    addEventListener("focus", () => this.#asked++);
  }

  /** Return a map from a task's id to its commits that wait. It is the same map until that changes. */
  of(run) {
    const moment = run.status === "running" ? Math.floor(now() / LIVE_RUN_SECONDS) : `${run.status} ${run.completed} ${run.later_run_id}`;
    const load = async () => new Map(Object.entries((await call("GET", `${runUrl(run.run_id)}/review`)).tasks));
    return this.#commits.request(run.run_id, `${moment} ${this.#asked}`, load) ?? NONE;
  }

  acceptButton(run, task) {
    const commits = this.of(run).get(task.id);
    const accept = () => post(`${runUrl(run.run_id)}/accept`, { commits }).finally(() => this.#asked++);
    const words = commits.length > 1 ? `Accept ${commits.length} commits` : "Accept";
    return button(words, task.title, accept, { class: "primary", title: "Mark as reviewed" });
  }
}
