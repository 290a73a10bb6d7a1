// One task or item: what became of it, attempt by attempt, with the evidence.

import { h, redraw } from "./dom.js";
import { DiffView, LogView, note, verdict } from "./evidence.js";
import { badge, mark, withCode } from "./parts.js";
import { capitalized, localTime, count, duration, joined, money, now, stepName, preciseDuration } from "./words.js";

const TABS = ["Attempts", "Log", "Diff", "Gates", "Verdict"];
const ENDINGS = { halt: "Interrupted", doubt: "Has findings", reformatted: "A hook changed its files", ask: "Waits for a person" };
const isGate = (step) => ["gate", "regate"].includes(step.step);

export class TaskPanel {
  #tab = TABS[0];
  #chosenStep = null;
  #log = new LogView();
  #diff = new DiffView();

  #show(tab, step = null) {
    [this.#tab, this.#chosenStep] = [tab, step];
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
    const named = (step) => JSON.stringify([report.id, step.number]);
    const pick = (among, none, show, usual) => {
      const step = among.find((step) => named(step) === this.#chosenStep) ?? usual ?? among.at(-1);
      if (!step) return note(none);
      const chip = (one) => h("button.chip", { "aria-pressed": one === step, onclick: () => this.#show(this.#tab, named(one)) },
        mark(one.signal ?? "running"), `${stepName(one.step)}, attempt ${one.attempt}`);
      return [among.length > 1 && h("div.chips", null, among.map(chip)), show(step)];
    };
    const log = (step) => this.#log.view(run_id, report.id, step);
    switch (this.#tab) {
      case "Log": {
        // A step that is repeated within an attempt adds to the same log.
        const logs = new Map(steps.filter((step) => step.has_log).map((step) => [`${step.attempt} ${step.step}`, step]));
        const among = [...logs.values()].sort((a, b) => a.number - b.number);
        const usual = among.findLast((step) => !step.signal || /^(work$|skill:)/.test(step.step));
        return pick(among, "Nothing has run for it yet.", log, usual);
      }
      case "Diff": {
        const version = `${steps.findLast((step) => step.signal)?.number} ${report.outcome}`;
        return steps.length || report.commit ? this.#diff.view(run_id, report.id, version) : note("Nothing has run for it yet.");
      }
      case "Gates":
        return pick(steps.filter(isGate), "No gate has run for it.", (step) => [
          h("ul.gates", null, step.gates.map(({ command, exit_code }) =>
            h("li", null, mark(exit_code ? "failed" : "done"), h("code", null, command), h("span.facts", null, `exit ${exit_code}`)))),
          log(step),
        ]);
      case "Verdict":
        if (report.grading && !steps.some((step) => step.grading)) return verdict(report.grading);
        return pick(steps.filter((step) => step.grading), "No verifier has graded it.", (step) => verdict(step.grading));
      default:
        return [facts(page), page.attempts.map(attempt), !steps.length && note("No attempt is on record.")];
    }
  }
}

function facts({ report, body, acceptance }) {
  const found = {
    Task: body.trim(),
    Acceptance: acceptance.map((line) => `• ${line}`).join("\n"),
    Summary: report.summary !== report.reason && report.summary,
    Verification: report.verification,
    "Follow-up": report.follow_up,
    Shelf: report.shelf,
  };
  const shown = Object.entries(found).filter(([, text]) => text);
  return shown.length > 0 && h("dl", null, shown.map(([name, text]) => [h("dt", null, name), h("dd", null, withCode(text))]));
}

/** Once: what went wrong is usually said last. */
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
