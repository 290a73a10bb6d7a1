// A task's log, diff and verdict.

import { CachedFetch, get, runUrl } from "./api.js";
import { h } from "./dom.js";
import { badge, withCode } from "./parts.js";
import { now } from "./words.js";

const MOST_LINES = 2000;

export const note = (text) => h("p.note", null, text);

export class LogView {
  #log = new CachedFetch();
  #pinned = true;

  view(run, task, step) {
    const name = JSON.stringify([run, task, step.number]);
    const version = step.signal ?? Math.floor(now());
    const log = this.#log.request(name, version, async (old) => {
      if (!old) this.#pinned = true;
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
    if (!log?.lines.length) return note(this.#log.error ?? (log ? log.note ?? "It has printed nothing." : "Loading…"));
    const props = {
      key: name,
      role: "log",
      "aria-label": "Log",
      "aria-live": "off",
      tabindex: 0,
      onscroll: ({ target }) => (this.#pinned = target.scrollHeight - target.scrollTop - target.clientHeight < 24),
      after: (frame) => this.#pinned && frame.scrollTo(frame.scrollLeft, frame.scrollHeight),
    };
    return [log.cut && note("This is the end of the log. All of it is in the run’s folder."), h("div.code", props, log.lines)];
  }
}

const ORIGINS = { commit: "Its commit.", shelf: "Its shelf: work that was not accepted.", tree: "Its files after its latest step." };

function file(text) {
  const [head, ...rest] = text.replace(/\n$/, "").split("\n");
  const hunks = rest.findIndex((line) => line.startsWith("@@"));
  const [about, lines] = hunks < 0 ? [rest, rest.filter((line) => !line.startsWith("index "))] : [rest.slice(0, hunks), rest.slice(hunks)];
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const tally = (sign) => lines.filter((line) => line[0] === sign).length;
  const [, from, to] = head.match(/^"?a\/(.*?)"? "?b\/(.*?)"?$/) ?? [null, head, head];
  const fate = ["new", "deleted"].find((word) => about.some((line) => line.startsWith(`${word} file`)));
  return h("details.file", { key: head, open: true },
    h("summary", null,
      h("span.mono", null, from === to ? to : `${from} → ${to}`), " ",
      h("span.facts", null, fate), " ", h("span.plus", null, `+${tally("+")}`), " ", h("span.minus", null, `−${tally("-")}`)),
    h("div.code", { tabindex: 0 }, h("div.sheet", null, lines.map((line) => h("div.line", { class: kinds[line[0]] }, line || " ")))));
}

export class DiffView {
  #diff = new CachedFetch();

  view(run, task, version) {
    const shown = this.#diff.request(JSON.stringify([run, task]), version, async () => {
      const diff = await get(`${runUrl(run)}/diff`, { task });
      if (!diff.patch) return note(diff.note ?? "It changed nothing.");
      return h("div.diff", null,
        note(`${ORIGINS[diff.of]}${diff.cut ? " It is large, so only its start is shown." : ""}`),
        diff.patch.split(/(?:^|\n)diff --git /).slice(1).map(file));
    });
    return shown ?? note(this.#diff.error ?? "Loading…");
  }
}

/** The little Markdown that a verdict has: a table, and lines with bold and code. */
export function verdict(text) {
  const inline = (line) => line.split(/\*\*(.+?)\*\*/).map((part, index) => (index % 2 ? h("b", null, part) : withCode(part)));
  const cell = (words) => {
    const ruling = words.match(/^\W*(pass|fail)\W*$/i)?.[1].toLowerCase();
    return h("td", null, ruling ? badge(ruling === "pass" ? "done" : "failed", ruling) : inline(words));
  };
  const cells = (line) => line.replace(/^\||\|$/g, "").split(/(?<!\\)\|/).map((words) => words.trim());
  const blocks = [];
  for (const line of text.split("\n").map((line) => line.trim())) {
    if (!line.startsWith("|")) blocks.push(line);
    else if (/^[|:\s-]+$/.test(line)) continue;
    else if (Array.isArray(blocks.at(-1))) blocks.at(-1).push(cells(line));
    else blocks.push([cells(line)]);
  }
  return blocks.map((block) => {
    if (!Array.isArray(block)) return block && !/^#+ Verdict$/.test(block) && h("p", null, inline(block.replace(/^#+ /, "")));
    return h("div.table", null, h("table", null,
      h("thead", null, h("tr", null, block[0].map((words) => h("th", null, words)))),
      h("tbody", null, block.slice(1).map((row) => h("tr", null, row.map(cell))))));
  });
}
