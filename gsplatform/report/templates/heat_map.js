// A grid of coloured cells: a field, or a kinship matrix.

const RAMPS = {
  sequential: [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]],
  diverging: [[5, 72, 135], [103, 169, 207], [245, 245, 245], [245, 165, 80], [166, 75, 4]],
};
const SHADES = 41;

function shade(ramp, part) {
  const place = part * (ramp.length - 1);
  const at = Math.min(Math.floor(place), ramp.length - 2);
  return `rgb(${ramp[at].map((channel, index) => Math.round(channel + (place - at) * (ramp[at + 1][index] - channel)))})`;
}

/**
 * `cells` have the keys `row`, `col` and `key`. `rows` and `cols` list the places in order, the first row at the top.
 * Cells that are `crossed` get a cross, and no say in the range of colours.
 */
function heatMap({ cells, key, rows, cols, label, axes, tip, centred, crossed = () => false, width = 370, height = 300, left = 44 }) {
  let [low, high] = extent(cells.filter((cell) => !crossed(cell)).map((cell) => cell[key]));
  if (centred) [low, high] = [-Math.max(-low, high), Math.max(-low, high)];
  const ramp = centred ? RAMPS.diverging : RAMPS.sequential;
  const [wide, tall] = [(width - left - 8) / cols.length, Math.min((height - 80) / rows.length, 26)];
  const bottom = 4 + tall * rows.length;
  const [rowAt, colAt] = [rows, cols].map((places) => new Map(places.map((place, at) => [place, at])));
  const corner = (cell) => `M${(left + colAt.get(cell.col) * wide).toFixed(2)} ${(4 + rowAt.get(cell.row) * tall).toFixed(2)}`;
  const level = (cell) => Math.round((SHADES - 1) * (high > low ? (cell[key] - low) / (high - low) : 0.5));
  const box = `h${wide.toFixed(2)}v${tall.toFixed(2)}h${-wide.toFixed(2)}z`;
  const spaced = (places, room, each) => [...places.entries()].filter(([at]) => at % Math.ceil(each / room) === 0);
  const text = (x, y, anchor, content, more) => svg("text", { x, y, "text-anchor": anchor, ...more }, content);
  const longest = Math.min(extent(cols.map((col) => `${col}`.length))[1], 10);
  const [format, bar] = [formatFor([low, high]), (width - left - 8) / SHADES];

  const drawing = svg("svg", { viewBox: `0 0 ${width} ${bottom + 72}`, role: "img", "aria-label": label },
    svg("rect", { x: left, y: 4, width: wide * cols.length, height: bottom - 4, fill: "#fff", stroke: COLOURS.grey }),
    [...groupBy(cells.filter((cell) => cell[key] != null && !crossed(cell)), level)].map(([at, group]) => {
      const colour = shade(ramp, at / (SHADES - 1));
      return svg("path", { d: group.map((cell) => corner(cell) + box).join(""), fill: colour, stroke: colour, "stroke-width": 0.4 });
    }),
    svg("path", { d: cells.filter(crossed).map((cell) => `${corner(cell)}l${wide} ${tall}m0 ${-tall}l${-wide} ${tall}`).join(""), stroke: COLOURS.red, "stroke-width": 1.5 }),
    spaced(rows, tall, 18).map(([at, row]) => text(left - 5, 8 + (at + 0.5) * tall, "end", shortened(`${row}`, (left - 6) / 7.8))),
    spaced(cols, wide, 8 * longest + 8).map(([at, col]) => text(left + (at + 0.5) * wide, bottom + 14, "middle", shortened(`${col}`, 10))),
    text((left + width) / 2, bottom + 29, "middle", axes?.[0], { class: "label" }),
    text(0, 0, "middle", axes?.[1], { class: "label", transform: `translate(11 ${Math.max(bottom / 2, 14)}) rotate(-90)` }),
    Array.from({ length: SHADES }, (_, at) => svg("rect", { x: left + at * bar, y: bottom + 42, width: bar + 0.5, height: 9, fill: shade(ramp, at / (SHADES - 1)) })),
    text(left, bottom + 66, "start", format(low)), text(width - 8, bottom + 66, "end", format(high)),
    text((left + width) / 2, bottom + 66, "middle", shortened(label, width / 10), { class: "label" }));

  const byPlace = new Map(cells.map((cell) => [`${rowAt.get(cell.row)} ${colAt.get(cell.col)}`, cell]));
  return onHover(drawing, (x, y) => {
    const cell = byPlace.get(`${Math.floor((y - 4) / tall)} ${Math.floor((x - left) / wide)}`);
    return cell && tip(cell);
  });
}
