import { redraw } from "./dom.js";

const RECONNECT_MS = 1000;

export const jobUrl = (id) => `/api/jobs/${encodeURIComponent(id)}`;
export const runUrl = (id) => `/api/runs/${encodeURIComponent(id)}`;

/** Throws an Error whose message is fit to show. */
export async function call(method, url, body) {
  let response;
  try {
    const headers = { "content-type": "application/json" };
    response = await fetch(url, body ? { method, headers, body: JSON.stringify(body) } : { method });
  } catch {
    throw new Error("The dashboard’s server does not answer. Start it again: treadle ui");
  }
  const said = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  if (response.ok) return said;
  const message = `${said.error[0].toUpperCase()}${said.error.slice(1)}`.replace(/[^.]$/, "$&.");
  throw Object.assign(new Error(`${message} ${said.remedy ?? ""}`.trim()), { status: response.status });
}

export const get = (url, query) => call("GET", `${url}?${new URLSearchParams(query)}`);

function changed(record, { set, rows }) {
  const next = { ...record, ...set };
  for (const [name, { key, changed, order }] of Object.entries(rows)) {
    const known = new Map([...record[name], ...changed].map((row) => [row[key], row]));
    next[name] = order ? order.map((id) => known.get(id)) : [...known.values()];
  }
  return next;
}

function show(state, words) {
  const link = document.getElementById("link");
  if (link.textContent !== words) link.textContent = words;
  document.body.dataset.link = state;
}

/** A record that keeps itself current, through restarts of the server. */
export class LiveRecord {
  record = null;
  error = null;
  #url;
  #source;
  #timer;

  constructor(url) {
    // A browser allows a host six connections, so tabs that nobody sees give theirs up.
    document.addEventListener("visibilitychange", () => this.follow(this.#url));
    this.follow(url);
  }

  follow(url) {
    this.#url = url;
    this.#source?.close();
    clearTimeout(this.#timer);
    if (document.hidden) return;
    const source = (this.#source = new EventSource(url));
    source.addEventListener("snapshot", (event) => {
      [this.record, this.error] = [JSON.parse(event.data), null];
      show("live", "Live");
      redraw();
    });
    source.addEventListener("change", (event) => {
      this.record = changed(this.record, JSON.parse(event.data));
      redraw();
    });
    source.onerror = async () => {
      source.close();
      show("lost", "Reconnecting");
      const error = await call("GET", url).then(() => null, (error) => error);
      if (source !== this.#source) return;
      this.error = error?.status ? error.message : null;
      if (error?.status !== 404) this.#timer = setTimeout(() => this.follow(url), RECONNECT_MS);
      else show("lost", "Gone");
      redraw();
    };
  }
}

/** Something fetched on demand: anew when `version` changes, and forgotten when `name` does. */
export class CachedFetch {
  value = null;
  error = null;
  #name;
  #version;
  #busy = false;

  request(name, version, load) {
    if (name !== this.#name) [this.#name, this.#version, this.value, this.error] = [name, null, null, null];
    if (version === this.#version || this.#busy) return this.value;
    [this.#busy, this.#version] = [true, version];
    const settle = (value, error) => {
      this.#busy = false;
      if (name === this.#name) [this.value, this.error] = [value, error?.message];
      if (error && !error.status) setTimeout(() => (this.#version = null), RECONNECT_MS);
      redraw();
    };
    load(this.value).then((value) => settle(value), (error) => settle(this.value, error));
    return this.value;
  }
}
