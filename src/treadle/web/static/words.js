// These functions format times, costs and names, so that every page words them alike.

// The server lists each kind of step with its title.
const STEPS = { ...JSON.parse(document.body.dataset.steps), "<end>": "Done" };
// A state's tone is the CSS class that gives it its colour.
const TONES = {
  good: ["done", "completed", "ok", "landed", "accept", "moved", "emptied", "partial"],
  busy: ["running"],
  bad: ["failed", "crashed", "incomplete", "reject", "crash"],
  warn: ["paused", "blocked", "block", "ask", "limit", "pause", "stall", "doubt", "conflict", "reword", "provisional"],
};

export const tone = (state) => Object.keys(TONES).find((name) => TONES[name].includes(state)) ?? "calm";
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const joined = (...facts) => facts.filter(Boolean).join(" · ");
export const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
/** Split a list of agents. The command of an ACP agent runs up to a comma and a space outside quotes. */
export const agentList = (text) =>
  (text.match(/acp:(?:"[^"]*"|'[^']*'|,(?=\S)|[^,])*|[^\s,]+/gi) ?? []).map((agent) => agent.trim());
export const now = () => Date.now() / 1000;

/** Return a step's title. The steps of a user's flow are named like "skill:review". */
export function stepName(step) {
  const [, kind, skill] = step.match(/^(skill|route|await):(.*)$/s) ?? [];
  return { skill, route: `Route ${skill}`, await: STEPS.await }[kind] ?? STEPS[step] ?? capitalized(step);
}

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const minutes = Math.floor(whole / 60);
  const pad = (number) => String(number).padStart(2, "0");
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h ${pad(minutes % 60)}m`;
  return minutes ? `${minutes}m ${pad(whole % 60)}s` : `${whole}s`;
}

export const preciseDuration = (seconds) => (seconds < 9.95 ? `${seconds.toFixed(1)}s` : duration(seconds));

/** Return the cost of a run, job, task or step, marked if it is an estimate or a lower bound. */
export function money({ cost_usd: cost, cost_estimated, cost_incomplete }) {
  if (cost == null) return cost_incomplete ? "cost unknown" : "";
  const amount = `$${cost.toFixed(cost > 0 && cost < 0.005 ? 4 : 2)}`;
  return `${cost_incomplete ? "at least " : ""}${amount}${cost_estimated ? " (estimate)" : ""}`;
}

const TIME = new Intl.DateTimeFormat([], { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

export function localTime(at) {
  const then = new Date(at * 1000);
  if (Number.isNaN(then.getTime())) return "an unknown time";
  return (then.toDateString() === new Date().toDateString() ? TIME : DAY).format(then);
}

/** Return `path` with the home folder written as "~". */
export function shortPath(path) {
  const { home } = document.body.dataset;
  return `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}
