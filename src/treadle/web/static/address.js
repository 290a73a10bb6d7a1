// What the user has chosen on a page is kept in its address, so that a reload or a link restores it.

import { redraw } from "./dom.js";

const chosen = new URLSearchParams(location.hash.slice(1));

export const remembered = (name) => chosen.get(name);

export function remember(name, value) {
  if (value) chosen.set(name, value);
  else chosen.delete(name);
  history.replaceState(null, "", `#${chosen}`);
  redraw();
}
