"use strict";
// The embedded data, and what every section builds with. Text reaches the page only as text nodes and attributes.

const DATA = JSON.parse(document.getElementById("data").textContent);
const COLOURS = { blue: "#0072b2", orange: "#e69f00", green: "#009e73", red: "#d55e00", pink: "#cc79a7", sky: "#56b4e9", ink: "#1c2733", grey: "#9aa5af" };
const unpacked = new Map();

/** The rows of one of the queries in sql/. */
function rowsOf(name, trait) {
  if (!unpacked.has(name)) {
    const rows = [];
    for (const [key, column] of Object.entries(DATA.tables[name] ?? {})) {
      (column.codes ?? column).forEach((value, at) => {
        (rows[at] ??= {})[key] = column.codes && value !== null ? column.levels[value] : value;
      });
    }
    unpacked.set(name, rows);
  }
  return trait ? unpacked.get(name).filter((row) => row.trait === trait.trait) : unpacked.get(name);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const note = (text) => text && html("p", { class: "note" }, text.split("`").map((part, at) => (at % 2 ? html("code", {}, part) : part)));
const card = (width, title, text, ...content) => html("article", { class: width }, html("h3", {}, title), note(text), content);
const light = (kind, word) => [html("span", { class: `light ${kind}`, "aria-hidden": "true" }), word];

const distinct = (rows, key) => [...new Set(rows.map((row) => row[key]))].filter((value) => value != null);
const naturally = new Intl.Collator("en", { numeric: true }).compare;
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function groupBy(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) (groups.get(keyOf(row)) ?? groups.set(keyOf(row), []).get(keyOf(row))).push(row);
  return groups;
}

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : [0, 1];
}

function fixed(digits, signDisplay = "negative") {
  const { format } = new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay });
  return (value) => (value == null ? "" : format(value).replace("-", "−"));
}
const [whole, share] = [fixed(0), fixed(2)];

/** A format with enough decimals to tell these values apart. */
function formatFor(values, signDisplay) {
  const [low, high] = extent(values);
  return fixed(Math.min(Math.max(2 - Math.floor(Math.log10(high - low || Math.abs(high) || 1)), 0), 8), signDisplay);
}

/** An axis label: the trait with its unit. */
const withUnit = (trait, text = trait.trait) => `${text} (${trait.unit ?? "as recorded"})`;

/** Show `describe(x, y)` beside the pointer, for a place in the drawing's own coordinates. */
function onHover(drawing, describe) {
  const tip = document.getElementById("tip");
  const show = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(drawing.getScreenCTM().inverse());
    tip.textContent = describe(x, y) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  };
  return fill(drawing, { onpointermove: show, onpointerdown: show, onpointerleave: () => (tip.hidden = true) }, []);
}
