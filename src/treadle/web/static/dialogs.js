// This module asks the user to confirm something, and runs the forms that open in a dialog.

import { draw, h } from "./dom.js";

/** Show `content` with a button for each of the `verbs`. Resolve to the verb pressed, or to null. */
export function ask(title, content, verbs, refusal = "Cancel") {
  const dialog = document.getElementById("confirm");
  const option = (verb, props) => h("button", { type: "button", onclick: () => dialog.close(verb), ...props }, verb);
  draw(dialog,
    h("h2", { id: "confirm-title" }, title),
    h("div.explanation", { id: "confirm-text" }, content),
    h("div.buttons.end", null,
      option(refusal, { key: "refusal", autofocus: true }),
      verbs.map((verb) => option(verb, { class: verb === verbs.at(-1) && "danger" }))));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(verbs.find((verb) => verb === dialog.returnValue) ?? null)));
}

export const askToConfirm = (title, text, verb) => ask(title, h("p", null, text), [verb]);

/** This is a form in a dialog. Neither an error nor Escape loses what was typed. */
export class FormDialog {
  #dialog;
  #problem;
  #untouched;
  #busy = false;

  /** `submit` may throw an error to show. The dialog closes if it does not. */
  constructor(id, submit) {
    this.#dialog = document.getElementById(id);
    this.#problem = this.#dialog.querySelector(".problem");
    this.form = this.#dialog.querySelector("form");
    this.fields = this.form.elements;
    // A browser lets a page veto "cancel" only once in a row, so the key itself is caught too.
    this.#dialog.oncancel = this.#leave;
    this.#dialog.onkeydown = (event) => event.key === "Escape" && !event.isComposing ? this.#leave(event) : true;
    this.#dialog.onclose = () => this.showProblem("");
    this.fields.cancel.onclick = this.#leave;
    this.form.onsubmit = async (event) => {
      event.preventDefault();
      if (this.#busy) return;
      this.#setBusy(true);
      try {
        await submit();
        this.#dialog.close();
      } catch (error) {
        this.showProblem(error.message);
      }
      this.#setBusy(false);
    };
  }

  /** Open the dialog. What the fields hold now is not worth asking about when the user leaves. */
  open(title) {
    this.#dialog.querySelector("h2").textContent = title;
    this.#untouched = this.#content();
    this.#dialog.showModal();
  }

  showProblem(text) {
    this.#problem.textContent = text;
    this.#problem.hidden = !text;
  }

  #content = () => JSON.stringify([...new FormData(this.form)]);

  #setBusy(busy) {
    this.#busy = busy;
    this.form.querySelector(".primary").setAttribute("aria-busy", busy);
  }

  #leave = async (event) => {
    event.preventDefault();
    if (this.#busy) return;
    const question = ["Discard your changes?", h("p", null, "What you typed has not been saved."), ["Discard"], "Keep editing"];
    if (this.#content() === this.#untouched || (await ask(...question))) this.#dialog.close();
  };
}
