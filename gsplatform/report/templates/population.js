const COLOURED_COHORTS = 7;
const isSizeable = (cohort) => cohort.n_lines >= 10;

/** The newest cohorts get a colour each, and the older ones share grey. */
function cohortLayers(rows, layer) {
  const cohorts = rowsOf("cohorts").map((row) => row.cohort);
  const newest = cohorts.slice(-COLOURED_COHORTS);
  const older = layer.joined ? [] : rows.filter((row) => !newest.includes(row.cohort));
  return [
    { ...layer, name: "earlier", rows: older, colour: COLOURS.grey },
    ...newest.map((cohort, at) => ({ ...layer, ...seriesStyle(at), name: cohort, rows: rows.filter((row) => row.cohort === cohort) })),
  ];
}

function trendCard(trait) {
  const rows = rowsOf("cohort_traits", trait).filter(isSizeable);
  const predictions = rowsOf("candidates", trait).map((row) => row.predicted).filter(Number.isFinite).sort((a, b) => a - b);
  // The axis spans the middle half of the lines at least, so that a slight trend looks slight.
  const include = [0.25, 0.75].map((part) => predictions[Math.floor(part * predictions.length)]);
  const format = formatFor(predictions);
  const tip = (row) => `Cohort ${row.cohort}\n${whole(row.n_lines)} lines, mean ${format(row.predicted)}` + (row.spread === null ? "" : `\nGenetic standard deviation ${format(row.spread)}`);
  return rows.length > 1 && card("half", `Genetic trend in ${trait.trait}`, "The mean prediction of each cohort of ten lines or more, under this cycle's model. Means of untested cohorts are shrunk towards the training lines.", plot({
    x: { label: "Cohort", levels: distinct(rows, "cohort") }, y: { label: withUnit(trait, "Mean prediction"), include },
    layers: [{ rows, x: "cohort", y: "predicted", joined: true, size: 4, tip }],
  }));
}

function driftCard() {
  const rows = rowsOf("cohorts").filter(isSizeable);
  const measures = [["fst", "distance from the training lines (Fst)"], ["fixed_share", "share of markers fixed"], ["gene_diversity", "gene diversity"]];
  const tip = (row) => [`Cohort ${row.cohort}`, ...measures.filter(([key]) => row[key] !== null).map(([key, name]) => `${name}: ${share(row[key])}`)].join("\n");
  return rows.length > 1 && card("half", "Drift and diversity", "Predictions weaken as candidates move away from the training lines, and gain slows as markers become fixed.", plot({
    x: { label: "Cohort", levels: distinct(rows, "cohort") }, y: { label: "Share (0 to 1)", include: [0] },
    layers: measures.map(([key, name], at) => ({ name, rows, x: "cohort", y: key, ...seriesStyle(at), joined: true, size: 3.5, tip })),
  }));
}

function structureCard() {
  const rows = rowsOf("components").filter((row) => row.pc2 !== null);
  const label = (at) => `Component ${at + 1} (${whole(100 * rowsOf("explained")[at]?.variance_explained)}% of marker variance)`;
  return rows.length && card("half", "Population structure", "Lines that lie close together are related. Colours are cohorts.", plot({
    height: 420, x: { label: label(0) }, y: { label: label(1) },
    layers: cohortLayers(rows, { x: "pc1", y: "pc2", size: rows.length > 2000 ? 1.75 : 2.5, tip: (row) => `${row.line}\nCohort ${row.cohort}, cluster ${row.cluster}` }),
  }));
}

function kinshipCard() {
  const cells = rowsOf("kinship");
  const lines = distinct(cells, "row");
  return cells.length && card("half", "Kinship", `${lines.length} lines from across the cohorts, with relatives side by side. Orange blocks are families.`, heatMap({
    cells, key: "kinship", rows: lines, cols: lines, centred: true, label: "genomic relationship", width: 570, height: 450, left: 110,
    tip: (cell) => `${cell.row} and ${cell.col}\nRelationship ${share(cell.kinship)}`,
  }));
}

function linkageCard() {
  const rows = rowsOf("linkage");
  if (!rows.length) return null;
  const unit = rows[0].distance_unit === "cM" ? "cM" : "the map's unit";
  const [low, high] = extent(rows.map((row) => row.log_distance)).map((end, at) => (at ? Math.ceil(end) : Math.floor(end)));
  const { format } = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });
  const ticks = Array.from({ length: high - low + 1 }, (_, at) => [low + at, format(10 ** (low + at))]);
  return card("half", "Linkage disequilibrium", "How well one marker stands in for its neighbours. Markers should lie closer together than where this falls away.", plot({
    x: { label: `Distance between markers (${unit})`, ticks, include: [low, high] }, y: { label: "Mean r² (0 to 1)", include: [0] },
    layers: cohortLayers(rows, { x: "log_distance", y: "r2", joined: true, size: 2.5, tip: (row) => `Cohort ${row.cohort}\nr² ${share(row.r2)} up to ${format(row.marker_distance)}` }),
  }));
}

function populationSection(trait) {
  const rows = rowsOf("cohorts");
  const charts = [structureCard(), kinshipCard(), trendCard(trait), driftCard(), linkageCard()].filter(Boolean);
  const fine = fixed(3);
  const spreads = new Map(rowsOf("cohort_traits", trait).map((row) => [row.cohort, row.spread]));
  return rows.length && [charts, card(charts.length % 2 ? "half" : "", "Cohorts", "", dataTable({ name: "cohorts", rows, columns: [
    { title: "Cohort", key: "cohort" }, { title: "Lines", key: "n_lines", format: whole }, { title: "Untested", key: "n_untested", format: whole },
    { title: "Genetic spread", value: (row) => spreads.get(row.cohort), format: formatFor([0, ...spreads.values()]), help: `Standard deviation of ${trait.trait}, on the scale of analysis` },
    { title: "Fst", key: "fst", format: fine, help: "Distance from the training lines of other cohorts" },
    { title: "Nei's distance", key: "nei_distance", format: fine, hidden: true },
    { title: "Phase kept", key: "phase_persistence", format: share, help: "Whether neighbouring markers go together as in the training lines: 1 is fully" },
    { title: "Parents in training", key: "parental_contribution", format: share },
    ...["gene_diversity", "fixed_share", "adjacent_r2"].map((key) => ({ title: key, key, format: share, hidden: true })),
  ] }))];
}
