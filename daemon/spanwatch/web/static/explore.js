// Moves through a bridge's history: links, clicks and drags change the address, and live.js shows what it names.

import { visit } from "./live.js";

const DRAG_PX = 8;
const SNAP_PX = 6;
const readout = Object.assign(document.createElement("div"), { id: "readout", hidden: true });
document.body.append(readout);
let drag = null;

const site = () => document.getElementById("bridge").dataset;
const iso = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 19) + "Z";
const clamp = (share) => Math.min(Math.max(share, 0), 1);

function choose(changes) {
  const query = new URLSearchParams(location.search);
  for (const [key, value] of Object.entries(changes)) value ? query.set(key, value) : query.delete(key);
  visit("?" + query);
}

function across(plot, x) {
  const box = plot.getBoundingClientRect();
  return clamp((x - box.left) / box.width);
}

function timeAt(plot, x) {
  const [from, to] = [Number(plot.dataset.from), Number(plot.dataset.to)];
  return Math.min(from + across(plot, x) * (to - from), to - 1);
}

// Where a pixel holds many windows, an alarm near the pointer is the one that is meant.
function windowAt(plot, x) {
  const length = Number(site().windowS);
  const time = timeAt(plot, x);
  const reach = (SNAP_PX * (plot.dataset.to - plot.dataset.from)) / plot.clientWidth;
  const stops = site().stops.split(" ").map((stop) => Date.parse(stop) / 1000);
  const near = stops.filter((stop) => Math.abs(stop + length / 2 - time) < reach);
  return near.sort((a, b) => Math.abs(a - time) - Math.abs(b - time))[0] ?? Math.floor(time / length) * length;
}

function valueAt(axis, share) {
  const [low, high, isLog] = JSON.parse(axis);
  if (isLog) return (low * (high / low) ** share).toPrecision(2);
  return (low + share * (high - low)).toFixed(Math.min(Math.max(2 - Math.floor(Math.log10(high - low)), 0), 9));
}

function describe(plot, event) {
  const box = plot.getBoundingClientRect();
  const down = clamp((event.clientY - box.top) / box.height);
  const rows = plot.dataset.rows && JSON.parse(plot.dataset.rows);
  const y = rows ? rows[Math.min(Math.floor(down * rows.length), rows.length - 1)] : valueAt(plot.dataset.y, 1 - down);
  if (plot.dataset.x) return `${valueAt(plot.dataset.x, across(plot, event.clientX))} · ${y}`;
  const style = { dateStyle: "medium", timeStyle: "short", timeZone: site().zone };
  return `${new Date(1000 * windowAt(plot, event.clientX)).toLocaleString("en-GB", style)} · ${y}`;
}

function showReadout(event) {
  const plot = event.target.closest?.(".plot[data-from], .plot[data-x]");
  readout.hidden = !plot || event.pointerType === "touch";
  if (readout.hidden) return;
  readout.textContent = describe(plot, event);
  readout.style.left = Math.min(event.clientX + 12, innerWidth - readout.offsetWidth - 20) + "px";
  readout.style.top = event.clientY - 30 + "px";
}

function endDrag() {
  const ended = drag;
  drag?.box.remove();
  drag = null;
  return ended;
}

addEventListener("pointerdown", (event) => {
  const plot = event.target.closest?.(".plot[data-from]");
  if (!plot || event.button) return;
  drag = { plot, x: event.clientX, box: Object.assign(document.createElement("i"), { className: "selection" }) };
  plot.append(drag.box);
});

addEventListener("pointermove", (event) => {
  showReadout(event);
  if (!drag) return;
  const ends = [drag.x, event.clientX].map((x) => 100 * across(drag.plot, x));
  Object.assign(drag.box.style, { left: Math.min(...ends) + "%", right: 100 - Math.max(...ends) + "%" });
});

addEventListener("pointerup", (event) => {
  const ended = endDrag();
  if (!ended?.plot.isConnected) return;
  if (Math.abs(event.clientX - ended.x) < DRAG_PX) return choose({ at: iso(windowAt(ended.plot, event.clientX)) });
  const [from, to] = [ended.x, event.clientX].map((x) => timeAt(ended.plot, x)).sort((a, b) => a - b);
  choose({ from: iso(from), to: iso(to + 1), period: null, at: null });
});

addEventListener("pointercancel", endDrag);

addEventListener("click", (event) => {
  const link = event.target.closest?.('a[href^="?"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(link.href);
});

// A year that is half typed is a valid date too, so a typed moment waits for Enter.
let typedAt = 0;
addEventListener("keydown", (event) => {
  if (event.target.id !== "at") return;
  typedAt = Date.now();
  if (event.key !== "Enter") return;
  event.preventDefault();
  choose({ at: event.target.value });
});
addEventListener("change", (event) => {
  if (event.target.id === "at" && Date.now() - typedAt > 200) choose({ at: event.target.value });
});
