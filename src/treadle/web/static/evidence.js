// This module shows a task's log and diff.

import { CachedFetch, get, runUrl } from "./api.js";
import { h } from "./dom.js";
import { now } from "./words.js";

const MOST_LINES = 2000;

export const note = (text) => h("p.note", null, text);

export class LogView {
  #log = new CachedFetch();
  #followsEnd = true; // The view follows the end of the log until the user scrolls up.

  view(run, task, step) {
    const name = JSON.stringify([task, step.number, step.started_at]);
    // The log of a running step is fetched again every second.
    const version = step.signal ?? Math.floor(now());
    const log = this.#log.request(name, version, async (old) => {
      if (!old) this.#followsEnd = true;
      const part = await get(`${runUrl(run)}/log`, { task, step: step.number, after: old?.next ?? 0 });
      const lines = part.cut ? [] : [...(old?.lines ?? [])];
      for (const [index, { kind, text }] of part.lines.entries()) {
        // An agent's result repeats its last message.
        if (kind === "result" && lines.at(-1)?.children[0] === text) continue;
        lines.push(h("div.line", { key: `${part.next} ${index}`, class: kind }, text || " "));
      }
      const cut = old?.cut || part.cut || lines.length > MOST_LINES;
      return { ...part, cut, lines: lines.slice(-MOST_LINES) };
    });
    if (!log) return note(this.#log.error ?? "Loading…");
    if (!log.lines.length) return note(this.#log.error ?? log.note ?? "The step has printed nothing.");
    const props = {
      key: name,
      role: "log",
      "aria-label": "Log",
      "aria-live": "off",
      tabindex: 0,
      onscroll: ({ target }) => (this.#followsEnd = target.scrollHeight - target.scrollTop - target.clientHeight < 24),
      after: (frame) => this.#followsEnd && frame.scrollTo(frame.scrollLeft, frame.scrollHeight),
    };
    return [
      log.note && note(log.note),
      log.cut && note("This is the end of the log. The whole log is in the run’s folder."),
      h("div.code", props, log.lines),
    ];
  }
}

const ORIGINS = {
  commit: "This is the task’s commit.",
  shelf: "This is the task’s shelf, which holds work that was not accepted.",
  tree: "This is the task’s change after its latest step.",
};

/** Show the part of a patch that follows one "diff --git ". */
function fileDiff(text) {
  const [head, ...rest] = text.replace(/\n$/, "").split("\n");
  const firstHunk = rest.findIndex((line) => line.startsWith("@@"));
  // A file without hunks, such as a binary or a renamed one, shows its header instead.
  const header = firstHunk < 0 ? rest : rest.slice(0, firstHunk);
  const lines = firstHunk < 0 ? rest.filter((line) => !line.startsWith("index ")) : rest.slice(firstHunk);
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const countLines = (sign) => lines.filter((line) => line[0] === sign).length;
  const [, from, to] = head.match(/^"?a\/(.*?)"? "?b\/(.*?)"?$/) ?? [null, head, head];
  const status = ["new", "deleted"].find((word) => header.some((line) => line.startsWith(`${word} file`)));
  return h("details.file", { key: head, open: true },
    h("summary", null,
      h("span.mono", null, from === to ? to : `${from} → ${to}`), " ",
      h("span.facts", null, status), " ", h("span.plus", null, `+${countLines("+")}`), " ", h("span.minus", null, `−${countLines("-")}`)),
    h("div.code", { tabindex: 0 }, h("div.sheet", null, lines.map((line) => h("div.line", { class: kinds[line[0]] }, line || " ")))));
}

export class DiffView {
  #diff = new CachedFetch();

  /** `commit` names one of the task's commits. Without it, the task's present change is shown. */
  view(run, task, version, commit = "") {
    const shown = this.#diff.request(JSON.stringify([run, task, commit]), version, async () => {
      const diff = await get(`${runUrl(run)}/diff`, { task, commit });
      if (!diff.patch) return note(diff.note ?? "The task changed nothing.");
      return h("div.diff", null,
        note(`${commit ? `This is commit ${commit.slice(0, 7)}.` : ORIGINS[diff.of]}${diff.cut ? " The diff is large, so only its start is shown." : ""}`),
        diff.patch.split(/(?:^|\n)diff --git /).slice(1).map(fileDiff));
    });
    return shown ?? note(this.#diff.error ?? "Loading…");
  }
}
