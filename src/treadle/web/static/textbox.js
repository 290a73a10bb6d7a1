// This is the box in which a person writes to a run: an answer, feedback or guidance.

import { h, redraw } from "./dom.js";
import { button } from "./parts.js";

let sentEmpty = null; // This names the box whose button was pressed while it was empty.

/**
 * Return a text field with a button that calls `send` with its text. `noun` says what the text is,
 * and `owner` what it is about. The text is kept under `name` until it is sent, so it outlasts a
 * reload, and two boxes of one name show the same text. `beside` is drawn next to the button.
 */
export function textBox({ name, noun, verb, owner, send, placeholder, beside }) {
  const key = `draft ${name}`;
  const draft = () => sessionStorage.getItem(key) ?? "";
  const submit = async () => {
    sentEmpty = draft().trim() ? null : key;
    if (sentEmpty) return;
    await send(draft());
    sessionStorage.removeItem(key);
  };
  const oninput = ({ target }) => {
    sessionStorage.setItem(key, target.value);
    sentEmpty = null;
    redraw();
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.parentElement.querySelector("button").click();
  };
  const after = (field) => field.value !== draft() && (field.value = draft());
  const label = `Your ${noun}`;
  return h("div.textbox", { key },
    h("textarea", { rows: 2, "aria-label": label, placeholder: placeholder ?? label, oninput, onkeydown, after }),
    h("div.buttons", null, button(verb, owner, submit, { class: "primary" }), beside),
    sentEmpty === key && h("p.missing", { role: "alert" }, `Type your ${noun} first.`));
}
