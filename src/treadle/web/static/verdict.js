// This module renders the little Markdown that a verdict uses: a table, and lines with bold text and code.

import { h } from "./dom.js";
import { badge, withCode } from "./parts.js";

const GRADE = /^\W*(pass(?:ed)?|fail(?:ed)?|unscor(?:e?able|ed)|n\/?a|통과|실패|채점 불가)\W*$/i;

const inline = (line) => line.split(/\*\*(.+?)\*\*/).map((part, index) => (index % 2 ? h("b", null, part) : withCode(part)));
const isScored = (cells) => /^[*#]*\d+[.*]*$/.test(cells[0]);

/**
 * Split a row into its cells. A verifier rarely escapes the bars in its own words, so a row of a
 * criterion is cut around its grade, as core/verdict.py does: number, criterion, grade, evidence.
 */
function cellsOf(line) {
  const parts = line.replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/);
  const clean = (cells) => cells.map((words) => words.replaceAll("\\|", "|").trim());
  const grade = parts.findIndex((words, index) => index >= 2 && GRADE.test(words));
  if (grade < 0 || !isScored(clean(parts))) return clean(parts);
  return clean([parts[0], parts.slice(1, grade).join("|"), parts[grade], parts.slice(grade + 1).join("|")]);
}

function cell(words, index) {
  const ruling = index >= 2 && words.match(/^\W*(pass|fail)(?:ed)?\W*$/i)?.[1].toLowerCase();
  return h("td", null, ruling ? badge(ruling === "pass" ? "done" : "failed", ruling) : inline(words));
}

function table(rows) {
  const [head, ...body] = isScored(rows[0]) ? [null, ...rows] : rows;
  return h("table.verdict", null,
    head && h("thead", null, h("tr", null, head.map((words) => h("th", null, words)))),
    h("tbody", null, body.map((row) => h("tr", null, row.map(cell)))));
}

export function verdict(text) {
  const blocks = []; // A block is a line of text, or a table's array of rows.
  for (const line of text.split("\n").map((line) => line.trim())) {
    if (!line.startsWith("|")) blocks.push(line);
    else if (/^[|:\s-]+$/.test(line)) continue;
    else if (Array.isArray(blocks.at(-1))) blocks.at(-1).push(cellsOf(line));
    else blocks.push([cellsOf(line)]);
  }
  return blocks.map((block) => {
    if (Array.isArray(block)) return table(block);
    return block && !/^#+ Verdict$/.test(block) && h("p", null, inline(block.replace(/^#+ /, "")));
  });
}
