// This panel shows what became of one task or item, attempt by attempt, with the evidence.

import { remember, remembered } from "./address.js";
import { h } from "./dom.js";
import { DiffView, LogView, note } from "./evidence.js";
import { badge, link, mark, taskName, withCode } from "./parts.js";
import { verdict } from "./verdict.js";
import { capitalized, localTime, count, duration, joined, money, now, stepName, preciseDuration } from "./words.js";

const TABS = ["Attempts", "Log", "Diff", "Gates", "Verdict"];
// These words explain a step that ended with one of these signals, and gave no reason.
const ENDINGS = {
  halt: "Interrupted",
  doubt: "The guards have findings",
  reformatted: "A hook changed the task’s files",
  ask: "Waiting for a person",
};
// A step that has failed in this way in the landing queue has these words in place of its reason,
// which is worded for the agent and takes the tasks ahead to have landed.
const PROVISIONAL = { conflict: "The change conflicts with other work", emptied: "Other work already contains the whole change" };
const isGate = (step) => ["gate", "regate"].includes(step.step);

/** Return the state that gives a step its icon. */
function stepState({ signal, provisional, cancelled }) {
  if (!signal) return "running";
  if (cancelled) return "skipped";
  return provisional ? "provisional" : signal;
}

export class TaskPanel {
  #chosenStep = null;
  #log = new LogView();
  #diff = new DiffView();

  get #tab() {
    return TABS.find((name) => name === remembered("tab")) ?? TABS[0];
  }

  #show(tab, step = null) {
    this.#chosenStep = step;
    remember("tab", tab);
  }

  view(row, page, controls, error) {
    const report = page?.report;
    const runs = new Set(page?.attempts.map((each) => each.run_id)).size;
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
      h("header", null, h("h2", null, taskName(row)), badge(row.state)),
      report && h("p.meta", null, joined(
        report.attempts && count(report.attempts, "attempt") + (runs > 1 ? ` in ${runs} runs` : ""),
        row.state !== "running" && report.seconds && preciseDuration(report.seconds),
        money(report),
        report.commit && `commit ${short(report.commit)}`,
        report.correcting && "sent back for a correction",
        runs < 2 && report.earlier && "in an earlier run",
        runs < 2 && row.later && report.finished_at && "in a later run",
        row.hiddenId && `id ${row.hiddenId}`,
        page.location)),
      report?.reason && row.state !== "running" && h("p.reason", null, withCode(capitalized(report.reason))),
      controls,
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
        mark(stepState(each)), `${stepName(each.step)}, attempt ${each.attempt}`);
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
        const changes = changesOf(report);
        if (!steps.length && !report.commit && !report.earlier_commits.length) return note("Nothing has run for this task yet.");
        const shown = changes.find(({ commit }) => commit === this.#chosenStep) ?? changes.at(-1);
        const chip = (each) => h("button.chip.plain", { "aria-pressed": each === shown, onclick: () => this.#show("Diff", each.commit) }, each.words);
        return [changes.length > 1 && h("div.chips", null, changes.map(chip)), this.#diff.view(run_id, report.id, version, shown.commit)];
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
        return [facts(page), evidence(page.evidence), report.feedback.map(feedback), attempts(page.attempts), !steps.length && note("No attempt is on record.")];
    }
  }
}

const short = (commit) => commit.slice(0, 7);

/** List the diffs that a task has, oldest first. The one without a `commit` is its present change. */
function changesOf({ earlier_commits, reverted_by, commit }) {
  const present = reverted_by ? { commit: reverted_by, words: `Revert ${short(reverted_by)}` } : { words: commit ? `Commit ${short(commit)}` : "Correction so far" };
  return [...earlier_commits.map((commit) => ({ commit, words: `Earlier commit ${short(commit)}` })), present];
}

/** Show an answer or a request for a correction, after the agent's words that it replies to. */
function feedback({ kind, text, replies_to }) {
  const names = kind === "answer" ? ["It asked", "You answered"] : ["It reported", "You sent it back"];
  return h("div.feedback", null, terms({ [names[0]]: replies_to, [names[1]]: text }));
}

function facts({ report, body, acceptance, actions, attempts }) {
  const asking = attempts.at(-1)?.steps.at(-1).signal === "ask"; // That step shows the question.
  return terms({
    Task: body.trim(),
    Acceptance: acceptance.map((line) => `• ${line}`).join("\n"),
    Summary: report.summary !== report.reason && report.summary,
    Verification: report.verification,
    "Follow-up": report.follow_up,
    Question: !actions.includes("answer") && !asking && report.question,
    Notes: report.notes,
    "Earlier commits": report.earlier_commits.map(short).join(", "),
    "Reverted by": report.reverted_by && short(report.reverted_by),
    Shelf: report.shelf,
  });
}

/** Show the tests, the findings and the checks of the last attempt, as the server has worded them. */
function evidence(rows) {
  return rows.length > 0 && h("section.checked", { "aria-label": "Tests and checks" },
    h("h3", null, "Tests and checks"),
    h("dl", null, rows.map(({ label, text, tone }) => [h("dt", null, label), h("dd", { "data-tone": tone }, withCode(text))])));
}

/** List the texts that are not empty, each under its name. */
function terms(fields) {
  const shown = Object.entries(fields).filter(([, text]) => text);
  return shown.length > 0 && h("dl", null, shown.map(([name, text]) => [h("dt", null, name), h("dd", null, withCode(text))]));
}

/** Scroll to the end when the output first appears, since the error is usually there. */
function showEnd(frame) {
  if (!frame.dataset.shown) frame.scrollTop = frame.dataset.shown = frame.scrollHeight;
}

/** Return the words that say how a step ended, if there is anything to say. */
function ending({ step, signal, reason, question, gates, provisional, cancelled }) {
  if (cancelled) return "Cancelled, because the tasks ahead in the landing queue have changed";
  if (provisional) return `${PROVISIONAL[signal] ?? reason}. This counts only if it still holds at the task’s turn to land.`;
  if (step === "rebase" && signal === "ok" && gates.length) return "The gates have already passed on these files";
  if (step === "confirm" && signal === "moved") return "The branch has changed, so the task is rebased again";
  if (signal === "ask") return !question && ENDINGS.ask; // Its reason is the command that answers it.
  if (signal === "partial") return `Partly done, and handed over to a fresh agent. ${reason ?? ""}`;
  return reason ?? ENDINGS[signal];
}

function attempts(all) {
  const inSeveralRuns = all.some((each) => each.run_id !== all[0].run_id);
  return all.map((each) => attempt(each, inSeveralRuns));
}

/** `showsRun` adds a link to the run that made the attempt. */
function attempt({ number, steps, run_id }, showsRun) {
  const line = (step) => {
    const words = ending(step);
    return h("li", { key: step.number },
      mark(stepState(step)),
      h("span.what", null, stepName(step.step), h("span.unseen", null, `: ${step.signal ?? "running"}`)),
      h("span.facts", null, joined(
        step.verdict && `${step.verdict.passed} of ${step.verdict.total} passed`,
        step.agent !== "runner" && step.agent,
        step.agent !== "runner" && money(step),
        step.signal ? step.seconds !== null && preciseDuration(step.seconds) : duration(now() - step.started_at))),
      words && h("p.why", null, withCode(capitalized(words))),
      (step.question || step.answer) && terms({ "It asked": step.question, "You answered": step.answer }),
      step.detail && !step.grading && step.signal !== "ok" && !step.provisional && h("pre.code", { tabindex: 0, after: showEnd }, step.detail));
  };
  return h("section.attempt", { key: steps[0].number },
    h("h3", null, `Attempt ${number} `, h("span.facts", null, localTime(steps[0].started_at), showsRun && [" · ", link("runs", run_id, `run ${run_id}`)])),
    h("ol", null, steps.map(line)));
}
