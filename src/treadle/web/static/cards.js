// A card sums up a job or a run. The front page lists cards, and each detail page starts with one.

import { call, jobUrl, runUrl } from "./api.js";
import { question } from "./decisions.js";
import { askToConfirm } from "./dialogs.js";
import { h } from "./dom.js";
import { editJob } from "./editor.js";
import { badge, button, countdown, landingQueue, lastError, link, mark, post, progress, workers } from "./parts.js";
import { textBox } from "./textbox.js";
import { capitalized, count, localTime, joined, money, shortPath } from "./words.js";

const MOST_QUESTIONS = 3; // A card on the board shows so many, and the run's page shows all.

/** Show what the agent of a job's blocked item asks, with a box for the answer. */
function itemQuestion(job, item, text) {
  const send = (answer) => post(`${jobUrl(job.id)}/answer`, { item, text: answer });
  return h("div.question", null,
    h("p", { tabindex: 0 }, text),
    textBox({ name: `answer ${job.id} ${item}`, noun: "answer", verb: "Answer and start", owner: job.name, send }));
}

export function jobCard(job, { page = false } = {}) {
  const url = jobUrl(job.id);
  const running = job.status === "running";
  const { number, item } = job.current ?? {};
  const reset = async () => {
    const text = `Every item returns to pending${running ? ", and the job stops" : ""}. The job’s folder is not touched.`;
    if (await askToConfirm(`Reset ${job.name}?`, text, "Reset Progress")) await post(`${url}/reset`);
  };
  const remove = async () => {
    const text = "The job’s list and progress are deleted. Its folder is not touched.";
    if (!(await askToConfirm(`Delete ${job.name}?`, text, "Delete"))) return;
    await call("DELETE", url);
    if (page) location.assign("/");
  };
  const mainProps = { key: "main", class: running ? null : "primary", disabled: job.status === "done" };
  return h("article.card", { key: job.id, "aria-label": job.name },
    h("header", null,
      page ? h("h1", null, job.name) : h("h3", null, link("jobs", job.id, job.name)),
      badge(job.status)),
    h("p.meta", { title: job.directory }, shortPath(job.directory),
      page && job.run_id && [" · ", link("runs", job.run_id, "latest run")]),
    progress(job, job.name),
    workers(job, (row) => (row.task === item?.id ? number : "")),
    item && !running && h("p.current", null,
      mark(item.status),
      h("span.what", { title: item.text }, h("b", null, number), " ", item.text),
      h("span.facts", null, item.status === "blocked" ? `blocked after attempt ${item.attempts}` : "next up")),
    countdown("Next retry", job.next_retry_at),
    job.question ? itemQuestion(job, item.id, job.question) : lastError(job.last_error),
    h("div.buttons", null,
      button(running ? "Pause" : "Start", job.name, () => post(`${url}/${running ? "pause" : "start"}`), mainProps),
      item?.status === "blocked" && button("Skip", job.name, () => post(`${url}/skip`, { item: item.id })),
      button("Reset Progress", job.name, reset, { class: "quiet push", disabled: job.status === "idle" }),
      button("Edit", job.name, () => editJob(job.id), { class: "quiet", disabled: running, title: running && "Pause the job first" }),
      button("Delete", job.name, remove, { class: "quiet" })));
}

function flowQuestion(run) {
  const send = (answer) => post(`${runUrl(run.run_id)}/resume`, { answer });
  return h("div.question", null,
    h("p", { tabindex: 0 }, run.question || "The run waits for your answer."),
    textBox({ name: run.run_id, noun: "answer", verb: "Answer and resume", owner: run.title, send }));
}

function runButtons(run, style = "primary") {
  const url = runUrl(run.run_id);
  const can = (action) => run.actions.includes(action);
  const again = async () => location.assign(`/runs/${(await post(`${url}/again`)).run_id}`);
  const buttons = [
    can("pause") && button("Pause after the running tasks", run.title, () => post(`${url}/pause`)),
    can("stop") && button("Stop", run.title, () => post(`${url}/stop`), { key: "main" }),
    can("resume") && button("Resume", run.title, () => post(`${url}/resume`), { key: "main", class: style }),
    can("again") && button("Run again", run.title, again, { key: "main", class: style }),
  ].filter(Boolean);
  return buttons.length > 0 && h("div.buttons", null, buttons);
}

/** What an ended run had left to do no longer holds once a later run has taken over. */
const presentReason = (run) => (run.later_run_id && run.status === "incomplete" && run.kind !== "flow" ? null : run.reason);

export function runCard(run, { page = false } = {}) {
  const asking = run.question !== null;
  const questions = page ? run.questions : run.questions.slice(0, MOST_QUESTIONS);
  const unshown = run.questions.length - questions.length;
  const label = (row) => (run.total > 1 && run.kind !== "job" ? row.label : "");
  const reason = run.status === "crashed" ? "The run’s process died. Nothing is lost." : presentReason(run);
  return h("article.card", { key: run.run_id, "aria-label": run.title },
    h("header", null,
      page ? h("h1", null, run.title) : h("h3", null, link("runs", run.run_id, run.title)),
      h("span.badges", null,
        (asking || run.questions.length > 0) && badge("ask", "Needs you"),
        !asking && badge(run.status, run.pausing ? "Pausing" : undefined))),
    h("p.meta", null,
      joined(`treadle ${run.kind}`, page && shortPath(run.directory), `started ${localTime(run.started_at)}`, page && run.run_id),
      run.job_id && [" · ", link("jobs", run.job_id, "its job")]),
    progress(run, run.title),
    workers(run, label),
    landingQueue(run, label),
    asking ? flowQuestion(run) : reason && h("p.reason", null, capitalized(reason)),
    run.pausing && h("p.due", null, "The run pauses when its running tasks have finished."),
    questions.map((asked) => question(run, asked)),
    unshown > 0 && h("p", null, link("runs", run.run_id, count(unshown, "more question"))),
    run.later_run_id && h("p.later", null, "This work has gone on in ", link("runs", run.later_run_id, "a later run"), ".",
      page && run.kind !== "flow" && " The tasks below are shown as they stand now."),
    countdown(run.reason === "scheduled" ? "Next start" : "Next retry", run.resumes_at),
    !page && lastError(run.last_error),
    runButtons(run));
}

/** Return the single line that stands for a run that has ended. */
export function runRow(run) {
  const reason = presentReason(run);
  return h("li", { key: run.run_id },
    mark(run.status),
    h("span.what", null, link("runs", run.run_id, run.title), " ",
      h("span.facts", null, joined(run.kind, !reason?.startsWith(run.status) && run.status, reason),
        run.later_run_id && [" · ", link("runs", run.later_run_id, "latest run")])),
    h("span.facts", null, joined(`${run.completed} of ${run.total} done`, money(run), localTime(run.started_at))),
    runButtons(run, null));
}
