// Every page starts here. The body's `data-page` attribute says which page it is.

import { boardPage } from "./board.js";
import { h, mount, redraw } from "./dom.js";
import { jobPage, runPage } from "./pages.js";

const theme = document.getElementById("theme");
theme.value = document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
theme.onchange = () => {
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem("theme", theme.value);
};

const { page, id } = document.body.dataset;
const { live, view } = { board: boardPage, job: jobPage, run: runPage }[page](id);

mount(document.getElementById("main"), () => [
  live.error && h("p.problem", { role: "alert" }, live.error),
  live.record && view(live.record),
]);
setInterval(redraw, 1000); // This advances the timers, and fetches more of a growing log.
