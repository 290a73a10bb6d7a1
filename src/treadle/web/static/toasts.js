// A toast is a short message in the corner of the page.

import { draw, h } from "./dom.js";

let toasts = [];

function show(list) {
  toasts = list;
  draw(document.getElementById("toasts"), toasts);
}

export const dismiss = (text) => show(toasts.filter((view) => view.props.key !== text));

/** Show a message. One of the kind "bad" stays until it is dismissed. */
export function toast(text, kind = "") {
  const close = () => show(toasts.filter((other) => other !== view));
  const view = h("div.toast", { key: text, class: kind, role: kind ? "alert" : null },
    h("p", null, text),
    h("button.quiet", { onclick: close }, "Dismiss"));
  show([...toasts.filter((other) => other.props.key !== text).slice(-2), view]);
  if (!kind) setTimeout(close, 8000);
}
