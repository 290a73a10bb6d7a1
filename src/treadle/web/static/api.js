// This module talks to the server. It makes single requests, and follows streams of changes.

import { redraw } from "./dom.js";
import { dismiss } from "./toasts.js";

const RECONNECT_MS = 1000;
const SERVER_AWAY = "The dashboard’s server does not answer. Start it again: treadle ui";

export const jobUrl = (id) => `/api/jobs/${encodeURIComponent(id)}`;
export const runUrl = (id) => `/api/runs/${encodeURIComponent(id)}`;

/** Make a request and return its JSON. On failure, throw an Error that can be shown to the user. */
export async function call(method, url, body) {
  let response;
  try {
    const headers = { "content-type": "application/json" };
    response = await fetch(url, body ? { method, headers, body: JSON.stringify(body) } : { method });
  } catch {
    throw new Error(SERVER_AWAY);
  }
  dismiss(SERVER_AWAY);
  const reply = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  if (response.ok) return reply;
  const message = `${reply.error[0].toUpperCase()}${reply.error.slice(1)}`.replace(/[^.]$/, "$&.");
  throw Object.assign(new Error(`${message} ${reply.remedy ?? ""}`.trim()), { status: response.status, reply });
}

export const get = (url, query) => call("GET", `${url}?${new URLSearchParams(query)}`);

/** Return a copy of `record` with one "change" event applied. The server's web/live.py makes those. */
function applyChange(record, { set, rows }) {
  const next = { ...record, ...set };
  for (const [name, { key, changed, order }] of Object.entries(rows)) {
    const known = new Map([...record[name], ...changed].map((row) => [row[key], row]));
    next[name] = order ? order.map((id) => known.get(id)) : [...known.values()];
  }
  return next;
}

function showConnection(state, words) {
  const link = document.getElementById("link");
  if (link.textContent !== words) link.textContent = words;
  document.body.dataset.link = state;
}

/** This keeps `record` equal to the server's, and connects again if the server restarts. */
export class LiveRecord {
  record = null;
  error = null;
  #url;
  #source;
  #timer;

  constructor(url) {
    // A browser opens at most six connections to a host, so a hidden tab closes its own.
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
      this.record = JSON.parse(event.data);
      this.error = null;
      showConnection("live", "Live");
      dismiss(SERVER_AWAY);
      redraw();
    });
    source.addEventListener("change", (event) => {
      this.record = applyChange(this.record, JSON.parse(event.data));
      redraw();
    });
    source.onerror = async () => {
      source.close();
      showConnection("lost", "Reconnecting");
      // An EventSource does not say why it failed, so a plain request finds that out.
      const error = await call("GET", url).then(() => null, (error) => error);
      if (source !== this.#source) return;
      this.error = error?.status ? error.message : null;
      if (error?.status === 404) showConnection("lost", "Gone");
      else this.#timer = setTimeout(() => this.follow(url), RECONNECT_MS);
      redraw();
    };
  }
}

/** This holds one value that is fetched in the background, when a view first asks for it. */
export class CachedFetch {
  value = null;
  error = null;
  #name;
  #version;
  #busy = false;

  /**
   * Return the value that is at hand, and call `load` with it if it is out of date.
   * A new `name` drops the old value at once. A new `version` keeps it until the new one arrives.
   */
  request(name, version, load) {
    if (name !== this.#name) {
      this.#name = name;
      this.#version = this.value = this.error = null;
    }
    if (version === this.#version || this.#busy) return this.value;
    this.#busy = true;
    this.#version = version;
    const settle = (value, error) => {
      this.#busy = false;
      if (name === this.#name) {
        this.value = value;
        this.error = error?.message;
      }
      // An error without a status means that the server was away, so the fetch is tried again.
      if (error && !error.status) setTimeout(() => (this.#version = null), RECONNECT_MS);
      redraw();
    };
    load(this.value).then((value) => settle(value), (error) => settle(this.value, error));
    return this.value;
  }
}
