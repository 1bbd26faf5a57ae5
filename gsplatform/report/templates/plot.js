// Points, lines and intervals on two axes, in SVG.

const SERIES = ["blue", "orange", "green", "pink", "sky", "red", "ink"].map((name) => COLOURS[name]);
const MARKS = {
  circle: (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`,
  square: (x, y, r) => `M${x - r} ${y - r}h${2 * r}v${2 * r}h${-2 * r}z`,
  diamond: (x, y, r) => `M${x} ${y - r - 1}l${r + 1} ${r + 1}l${-r - 1} ${r + 1}l${-r - 1} ${-r - 1}z`,
};
const seriesStyle = (at) => ({ colour: SERIES[at % SERIES.length], mark: Object.keys(MARKS)[at % 3] });

/** An axis has a `label`, and `levels` if it is of categories. `include` widens it; `ticks` are [value, text] pairs. */
function scale(axis, values, from, to) {
  const room = Math.abs(to - from);
  if (axis.levels) {
    const places = new Map(axis.levels.map((level, at) => [level, from + ((at + 0.5) * (to - from)) / axis.levels.length]));
    const each = from > to ? 14 : 7 * Math.min(extent(axis.levels.map((level) => level.length))[1], 14) + 8;
    const every = Math.ceil((axis.levels.length * each) / room);
    const ticks = axis.levels.map((level) => [level, shortened(level, from > to ? 42 : 14)]).filter((_, at) => at % every === 0);
    return { at: (level) => places.get(level), ticks };
  }
  let [low, high] = extent([...extent(values), ...(axis.include ?? [])]);
  const margin = (high - low) * 0.04 || Math.abs(high) * 0.05 || 0.5;
  [low, high] = [low - margin, high + margin];
  const rough = (high - low) / (room / (from > to ? 42 : 64));
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough * 0.8);
  const [format, ticks] = [fixed(Math.min(Math.max(-Math.floor(Math.log10(step) + 1e-9), 0), 20)), []];
  for (let at = Math.ceil(low / step); at * step <= high && ticks.length < 50; at++) ticks.push([at * step, format(at * step)]);
  return { at: (value) => from + ((value - low) * (to - from)) / (high - low), ticks: axis.ticks ?? ticks };
}

/**
 * A layer has `rows` and the keys `x` and `y`. It may have a `name` for the legend, `colour`, `mark`, `size`, `tip(row)`,
 * `joined`, `dashed`, and `interval`: the keys of the two ends, along the axis of numbers. A rule is {x} or {y}.
 */
function plot({ x, y, layers, rules = [], width = 570, height = 320 }) {
  layers = layers.map((layer) => ({ ...layer, rows: layer.rows.filter((row) => row[layer.x] != null && row[layer.y] != null) }));
  layers = layers.filter((layer) => layer.rows.length);
  const along = (side, withIntervals) => layers.flatMap((layer) =>
    [layer[side], ...((withIntervals && layer.interval) || [])].flatMap((key) => extent(layer.rows.map((row) => row[key] ?? row[layer[side]]))));
  const bottom = height - 42;
  const up = scale(y, along("y", !y.levels), bottom, 8);
  const left = (y.label ? 28 : 10) + 6.6 * extent(up.ticks.map(([, text]) => text.length))[1];
  const across = scale(x, along("x", y.levels), left, width - 12);
  const segment = (x1, y1, x2, y2, stroke, more) => svg("line", { x1, y1, x2, y2, stroke, ...more });
  const ring = svg("circle", { r: 6, fill: "none", stroke: COLOURS.ink, "stroke-width": 2, visibility: "hidden" });
  const points = [];

  function drawLayer({ rows, colour = COLOURS.blue, mark = "circle", size, ...layer }) {
    const placed = rows.map((row) => ({ row, tip: layer.tip, x: Math.round(across.at(row[layer.x]) * 4) / 4, y: Math.round(up.at(row[layer.y]) * 4) / 4 }));
    if (layer.tip) points.push(placed);
    size ??= rows.length > 3000 ? 1.5 : rows.length > 300 ? 2.25 : 3;
    // A few paths draw far faster than an element for each point, and still darken where points pile up.
    const sheets = groupBy(placed.entries(), ([at]) => at % 8).values();
    const bar = ({ row, x: px, y: py }, [low, high] = layer.interval.map((key) => row[key])) =>
      low != null && high != null &&
      segment(...(y.levels ? [across.at(low), py, across.at(high), py] : [px, up.at(low), px, up.at(high)]), colour, { "stroke-width": 1.5 });
    return [
      layer.interval && placed.map((point) => bar(point)),
      layer.joined && svg("polyline", { points: placed.map((point) => `${point.x},${point.y}`).join(" "), fill: "none", stroke: colour, "stroke-width": 1.75, "stroke-dasharray": layer.dashed && "5 4" }),
      size > 0 && [...sheets].map((sheet) =>
        svg("path", { d: sheet.map(([, point]) => MARKS[mark](point.x, point.y, size)).join(""), fill: colour, opacity: size < 3.5 && rows.length > 40 ? 0.6 : 1 })),
    ];
  }

  // The largest layer goes underneath, where it hides no other.
  const drawing = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${y.label ?? "Each row"} against ${x.label}` },
    up.ticks.map(([value, text]) => [
      segment(left, up.at(value), width - 12, up.at(value), "#e8ecef"),
      svg("text", { x: left - 6, y: up.at(value) + 4, "text-anchor": "end" }, text)]),
    across.ticks.map(([value, text]) => [
      segment(across.at(value), bottom, across.at(value), bottom + 4, COLOURS.grey),
      svg("text", { x: across.at(value), y: bottom + 17, "text-anchor": "middle" }, text)]),
    segment(left, bottom, width - 12, bottom, COLOURS.grey),
    rules.map((rule) => segment(...("y" in rule ? [left, up.at(rule.y), width - 12, up.at(rule.y)] : [across.at(rule.x), 8, across.at(rule.x), bottom]),
      COLOURS.ink, { "stroke-dasharray": "3 3", opacity: 0.6 })),
    svg("text", { class: "label", x: (left + width) / 2, y: height - 5, "text-anchor": "middle" }, x.label),
    svg("text", { class: "label", transform: `translate(12 ${bottom / 2}) rotate(-90)`, "text-anchor": "middle" }, y.label),
    [...layers].sort((a, b) => b.rows.length - a.rows.length).map(drawLayer), ring);

  onHover(drawing, (px, py) => {
    let [nearest, least] = [null, 15 ** 2];
    for (const placed of points) for (const point of placed) {
      const distance = (point.x - px) ** 2 + (point.y - py) ** 2;
      if (distance <= least) [nearest, least] = [point, distance];
    }
    fill(ring, { visibility: nearest ? "visible" : "hidden", cx: nearest?.x, cy: nearest?.y }, []);
    return nearest?.tip(nearest.row);
  }).addEventListener("pointerleave", () => ring.setAttribute("visibility", "hidden"));

  const key = ({ name, colour = COLOURS.blue, mark = "circle" }) =>
    html("span", {}, svg("svg", { viewBox: "0 0 14 14" }, svg("path", { d: MARKS[mark](7, 7, 4), fill: colour })), name);
  return html("figure", {}, drawing, html("div", { class: "legend" }, layers.filter((layer) => layer.name).map(key)));
}
