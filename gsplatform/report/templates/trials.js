const LOW_HERITABILITY = 0.2;
const WIDEST_FIELD = 500;

function trialVerdict(trial) {
  if (trial.excluded_reason) return { kind: "bad", word: trial.verdict === "fail" ? "quarantined" : "set aside", why: trial.excluded_reason };
  if (trial.verdict === "fail") return { kind: "bad", word: "failed, in use", why: trial.reason };
  if (trial.heritability !== null && !trial.heritability_borrowed && trial.heritability < LOW_HERITABILITY) {
    return { kind: "fair", word: "noisy", why: "it tells lines apart poorly, and so carries little weight" };
  }
  return trial.verdict === "pass" ? { kind: "good", word: "passed" } : { kind: "unknown", word: "cannot tell", why: trial.reason };
}

/** Every row or column from the first to the last, unless the numbers are labels more than places. */
function fieldPlaces(plots, key) {
  const [low, high] = extent(plots.map((each) => each[key]));
  return high - low < WIDEST_FIELD ? Array.from({ length: high - low + 1 }, (_, at) => low + at) : distinct(plots, key).sort((a, b) => a - b);
}

function fieldCards(trait, trial) {
  const plots = rowsOf("plots", trait).filter((each) => each.cycle === trial.cycle && each.trial === trial.trial);
  const title = (what) => `${what}: ${trial.trial}`;
  if (!plots.length) return [card("", title("Plots"), `To keep this file small, it holds the plots of the newest trials only. The report of cycle ${trial.cycle} starts with that cycle's.`)];
  const format = formatFor(plots.filter((each) => !each.excluded_reason).map((each) => each.value));
  const placed = plots.filter((each) => each.row !== null && each.col !== null).map((each) => ({ ...each, adjusted: each.value - each.trend }));
  const tip = (each) => [each.line ?? "No name", each.row !== null && `Row ${each.row}, column ${each.col}`, `${trait.trait} ${format(each.value)}`,
    each.trend !== null && `Trend ${format(each.trend)}, residual ${share(each.residual)}`, each.excluded_reason].filter(Boolean).join("\n");
  const map = (what, text, key, label) => card("third", title(what), text, heatMap({
    cells: placed, key, label, tip, centred: key === "trend" || key === "residual", axes: ["Column", "Row"], crossed: (each) => each.excluded_reason,
    rows: fieldPlaces(placed, "row"), cols: fieldPlaces(placed, "col"),
  }));
  const ordered = plots.filter((each) => !each.excluded_reason).sort((a, b) => a.value - b.value);
  const setAside = plots.filter((each) => each.excluded_reason);
  return [
    placed.length && map("Raw values", "A cross marks a plot that was set aside.", "value", withUnit(trait)),
    placed.some((each) => each.trend !== null) && [
      map("Trend", "What the field added, and was taken out.", "trend", withUnit(trait, "trend")),
      // A line's only plot has no residual, so an unreplicated field would be blank.
      placed.filter((each) => each.residual).length > placed.length / 2
        ? map("Residuals", "What is left. Patches mean uncorrected trend.", "residual", "standard deviations")
        : map("Less trend", "Few lines repeat, so there are few residuals.", "adjusted", withUnit(trait)),
    ],
    !placed.length && ordered.length && card("", title("Raw values"), "The file gives no rows and columns, so there is no field map.", plot({
      width: 1180, height: 220, x: { label: "Plots, from lowest to highest" }, y: { label: withUnit(trait) },
      layers: [{ rows: ordered.map((each, at) => ({ ...each, at: at + 1 })), x: "at", y: "value", tip }],
    })),
    setAside.length && card("", title("Set aside"), "", dataTable({ rows: setAside, perPage: 5, columns: [
      { title: "Line", key: "line" }, { title: trait.trait, key: "value", format },
      { title: "Why", key: "excluded_reason", style: "prose" }, { title: "Where", key: "place", style: "prose" },
    ] })),
  ];
}

function trialsSection(trait) {
  const rows = rowsOf("trials", trait).map((trial) => ({ ...trial, ...trialVerdict(trial) }));
  const fields = html("div", { class: "cards", id: "fields" });
  const show = (trial) => fields.replaceChildren(...fieldCards(trait, trial).flat().filter(Boolean));
  const columns = [
    { title: "Verdict", key: "word", show: (row) => light(row.kind, row.word), filter: "choice" },
    { title: "Cycle", key: "cycle", filter: "choice" },
    { title: "Trial", key: "trial" },
    { title: "Location", key: "location", filter: "choice", hidden: distinct(rows, "location").length < 2 },
    { title: "Lines", key: "n_lines", format: whole },
    { title: "Plots", key: "n_plots", format: whole },
    { title: "Set aside", key: "n_set_aside", format: whole },
    { title: "Mean", key: "mean", format: formatFor([0, ...rows.map((row) => row.mean / 3)]) },
    { title: "Heritability", key: "heritability", format: share, show: (row) => (row.heritability_borrowed && row.heritability !== null ? `(${share(row.heritability)})` : null) },
    { title: "Adjusted for", key: "terms", hidden: true },
    { title: "Remarks", value: (row) => row.why || null, style: "prose" },
  ];
  show(rows[0]);
  const text = "A trial passes if its values behave like genetics. Click one to see its field. Heritability is the share of the differences between lines that is genetic; in brackets, it is borrowed from other trials.";
  return [card("", "Each trial", text, dataTable({ name: "trials", rows, columns, onChoose: show, chosen: rows[0] })), fields];
}
