// This panel shows what became of one task or item, attempt by attempt, with the evidence.

import { h, redraw } from "./dom.js";
import { DiffView, LogView, note, verdict } from "./evidence.js";
import { badge, mark, withCode } from "./parts.js";
import { capitalized, localTime, count, duration, joined, money, now, stepName, preciseDuration } from "./words.js";

const TABS = ["Attempts", "Log", "Diff", "Gates", "Verdict"];
// These words explain a step that ended with one of these signals, and gave no reason.
const ENDINGS = {
  halt: "Interrupted",
  doubt: "The guards have findings",
  reformatted: "A hook changed the task’s files",
  ask: "Waiting for a person",
};
const isGate = (step) => ["gate", "regate"].includes(step.step);

export class TaskPanel {
  #tab = TABS[0];
  #chosenStep = null;
  #log = new LogView();
  #diff = new DiffView();

  #show(tab, step = null) {
    this.#tab = tab;
    this.#chosenStep = step;
    redraw();
  }

  view(row, page, buttons, error) {
    const report = page?.report;
    const onkeydown = (event) => {
      const move = { ArrowRight: 1, ArrowLeft: TABS.length - 1 }[event.key];
      if (!move) return;
      const index = (TABS.indexOf(this.#tab) + move) % TABS.length;
      event.currentTarget.children[index].focus();
      this.#show(TABS[index]);
    };
    const tab = (name) => {
      const chosen = name === this.#tab;
      const props = { role: "tab", id: `tab-${name}`, "aria-selected": chosen, tabindex: chosen ? 0 : -1 };
      return h("button", { ...props, "aria-controls": "evidence", onclick: () => this.#show(name) }, name);
    };
    return h("section.panel.task", { "aria-label": "Details" },
      h("header", null, h("h2", null, h("b", null, row.label), " ", row.title), badge(row.state)),
      report && h("p.meta", null, joined(
        report.attempts && count(report.attempts, "attempt"),
        row.state !== "running" && report.seconds && preciseDuration(report.seconds),
        money(report),
        report.commit && `commit ${report.commit.slice(0, 7)}`,
        report.earlier && "in an earlier run",
        page.location)),
      report?.reason && row.state !== "running" && h("p.reason", null, withCode(capitalized(report.reason))),
      buttons.length > 0 && h("div.buttons", null, buttons),
      h("div.tabs", { role: "tablist", "aria-label": "Evidence", onkeydown }, TABS.map(tab)),
      h("div.evidence", { key: `${row.id} ${this.#tab}`, id: "evidence", role: "tabpanel", "aria-labelledby": `tab-${this.#tab}` },
        page ? this.#body(page) : note(error ?? "Loading…")));
  }

  #body(page) {
    const { report, run_id } = page;
    const steps = page.attempts.flatMap(({ number, steps }) => steps.map((step) => ({ ...step, attempt: number })));
    const stepKey = (step) => JSON.stringify([report.id, step.number]);
    // This shows one of the `candidates`, below a button for each if there are several.
    const pick = (candidates, emptyNote, show, preferred) => {
      const step = candidates.find((step) => stepKey(step) === this.#chosenStep) ?? preferred ?? candidates.at(-1);
      if (!step) return note(emptyNote);
      const chip = (each) => h("button.chip", { "aria-pressed": each === step, onclick: () => this.#show(this.#tab, stepKey(each)) },
        mark(each.signal ?? "running"), `${stepName(each.step)}, attempt ${each.attempt}`);
      return [candidates.length > 1 && h("div.chips", null, candidates.map(chip)), show(step)];
    };
    const log = (step) => this.#log.view(run_id, report.id, step);
    switch (this.#tab) {
      case "Log": {
        // A step that is repeated within an attempt adds to the same log.
        const logs = new Map(steps.filter((step) => step.has_log).map((step) => [`${step.attempt} ${step.step}`, step]));
        const candidates = [...logs.values()].sort((a, b) => a.number - b.number);
        const preferred = candidates.findLast((step) => !step.signal || /^(work$|skill:)/.test(step.step));
        return pick(candidates, "Nothing has run for this task yet.", log, preferred);
      }
      case "Diff": {
        const version = `${steps.findLast((step) => step.signal)?.number} ${report.outcome}`;
        return steps.length || report.commit ? this.#diff.view(run_id, report.id, version) : note("Nothing has run for this task yet.");
      }
      case "Gates":
        return pick(steps.filter(isGate), "No gate has run for this task.", (step) => [
          h("ul.gates", null, step.gates.map(({ command, exit_code }) =>
            h("li", null, mark(exit_code ? "failed" : "done"), h("code", null, command), h("span.facts", null, `exit ${exit_code}`)))),
          log(step),
        ]);
      case "Verdict":
        if (report.grading && !steps.some((step) => step.grading)) return verdict(report.grading);
        return pick(steps.filter((step) => step.grading), "No verifier has graded this task.", (step) => verdict(step.grading));
      default:
        return [facts(page), page.attempts.map(attempt), !steps.length && note("No attempt is on record.")];
    }
  }
}

function facts({ report, body, acceptance }) {
  const fields = {
    Task: body.trim(),
    Acceptance: acceptance.map((line) => `• ${line}`).join("\n"),
    Summary: report.summary !== report.reason && report.summary,
    Verification: report.verification,
    "Follow-up": report.follow_up,
    Shelf: report.shelf,
  };
  const shown = Object.entries(fields).filter(([, text]) => text);
  return shown.length > 0 && h("dl", null, shown.map(([name, text]) => [h("dt", null, name), h("dd", null, withCode(text))]));
}

/** Scroll to the end when the output first appears, since the error is usually there. */
function showEnd(frame) {
  if (!frame.dataset.shown) frame.scrollTop = frame.dataset.shown = frame.scrollHeight;
}

function attempt({ number, steps }) {
  const line = (step) => {
    const words = step.reason ?? ENDINGS[step.signal];
    return h("li", { key: step.number },
      mark(step.signal ?? "running"),
      h("span.what", null, stepName(step.step), h("span.unseen", null, `: ${step.signal ?? "running"}`)),
      h("span.facts", null, joined(
        step.verdict && `${step.verdict.passed} of ${step.verdict.total} passed`,
        step.agent !== "runner" && step.agent,
        step.agent !== "runner" && money(step),
        step.signal ? step.seconds !== null && preciseDuration(step.seconds) : duration(now() - step.started_at))),
      words && h("p.why", null, withCode(capitalized(words))),
      step.detail && !step.grading && step.signal !== "ok" && h("pre.code", { tabindex: 0, after: showEnd }, step.detail));
  };
  return h("section.attempt", { key: steps[0].number },
    h("h3", null, `Attempt ${number} `, h("span.facts", null, localTime(steps[0].started_at))),
    h("ol", null, steps.map(line)));
}
