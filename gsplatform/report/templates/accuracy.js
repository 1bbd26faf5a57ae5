const SCHEMES = {
  folds: "random groups of lines held out", holdout: "random lines held out", family: "each family held out", trial: "each trial held out",
  cycle: "each cycle held out", forward: "each cycle from those before", progeny: "each cohort from those before", sets: "one set from another",
  cv1: "lines grown nowhere", cv2: "lines grown elsewhere",
};

function forwardCard(trait) {
  const rows = rowsOf("forward", trait);
  if (!rows.length) return card("", "Accuracy over the cycles", "There is nothing to score yet. Once a later cycle tests new lines, their results are compared here with what the model predicted for them. Until then, `gsplatform validate` scores the model on lines held out of its training.");
  const tip = (row) => `${row.cycle}\n${whole(row.n_lines)} new lines in ${whole(row.n_trials)} trials\nPredictive ability ${share(row.predictive_ability)} (${share(row.low)} to ${share(row.high)})`
    + (row.accuracy === null ? "" : `\nAccuracy ${share(row.accuracy)}`);
  return card("half", "Accuracy over the cycles", "Each cycle's new lines, predicted by the model of the cycle before. Bars are 95% intervals. Accuracy allows for the error of the trials themselves.", plot({
    x: { label: "Cycle of the trials", levels: distinct(rows, "cycle") }, y: { label: "Correlation", include: [0, 0.6] }, rules: [{ y: 0 }],
    layers: [
      { name: "with field results (predictive ability)", rows, x: "cycle", y: "predictive_ability", interval: ["low", "high"], joined: true, size: 4, tip },
      ...[["accuracy", "with true values (accuracy)"], ["within_family_ability", "among sibs"], ["stated_accuracy", "accuracy that the model claimed"]]
        .map(([y, name], at) => ({ name, rows, x: "cycle", y, ...seriesStyle(at + 1), joined: true, dashed: true, size: 3.5, tip })),
    ],
  }));
}

function observedCard(trait) {
  const rows = rowsOf("observed", trait).sort((a, b) => a.predicted - b.predicted);
  if (!rows.length) return null;
  const format = formatFor(rows.map((row) => row.observed), "exceptZero");
  const fifths = [...groupBy(rows.entries(), ([at]) => Math.floor((5 * at) / rows.length)).values()].map((group) =>
    Object.fromEntries(["predicted", "observed"].map((key) => [key, mean(group.map(([, row]) => row[key]))])));
  const describe = (name, row) => `${name}\nPredicted ${format(row.predicted)}, observed ${format(row.observed)}`;
  return card("half", `Predicted against observed in ${rows[0].cycle}`, "New lines, as differences from their trial's mean. If predictions are on the right scale, the averages follow the dashed line.", plot({
    x: { label: withUnit(trait, "Predicted beforehand") }, y: { label: withUnit(trait, "Observed") },
    layers: [
      { name: "line", rows, x: "predicted", y: "observed", tip: (row) => describe(row.line, row) },
      { rows: [rows[0], rows.at(-1)], x: "predicted", y: "predicted", colour: COLOURS.ink, joined: true, dashed: true, size: 0 },
      { name: "average of each fifth", rows: rows.length < 25 ? [] : fifths, x: "predicted", y: "observed", ...seriesStyle(1), joined: true, size: 4.5, tip: (row) => describe("A fifth of the lines", row) },
    ],
  }));
}

function rivalCards(trait) {
  const validations = [...groupBy(rowsOf("rivals", trait), (row) => row.version).values()];
  const tip = (row) => `${row.rival}\nPredictive ability ${share(row.predictive_ability)} (${share(row.ability_low)} to ${share(row.ability_high)})\nTrained on ${whole(row.n_training)} lines`;
  const text = "Bars are 95% intervals. Models that share a letter cannot be told apart.";
  return validations.map((scores, at) => {
    const rows = scores.map((row) => ({ ...row, label: scores.length > 1 && row.lsd_group ? `${row.rival} (${row.lsd_group})` : row.rival }));
    const alone = at === validations.length - 1 && at % 2 === 0;
    return card(alone ? "" : "half", `Models compared: ${rows[0].scheme.replace(/^\w+/, (name) => SCHEMES[name] ?? name)}`, `On the data of ${rows[0].cycle}. ${text}`, plot({
      width: alone ? 1180 : 570, height: 70 + 26 * rows.length, rules: [{ x: 0 }],
      x: { label: "Correlation with field results", include: [0, 0.5] }, y: { levels: distinct(rows, "label").reverse() },
      layers: [{ rows, x: "predictive_ability", y: "label", interval: ["ability_low", "ability_high"], size: 4, tip }],
    }));
  });
}

function accuracySection(trait) {
  const models = rowsOf("models", trait);
  return models.length && [
    forwardCard(trait),
    observedCard(trait),
    rivalCards(trait),
    card("", "The model of each cycle", "", dataTable({ rows: models, columns: [
      { title: "Cycle", key: "cycle" }, { title: "Method", key: "method" },
      { title: "Status", key: "status", show: (row) => light(row.status === "held" ? "bad" : "good", row.status) },
      { title: "Training lines", key: "n_lines", format: whole }, { title: "Markers", key: "n_markers", format: whole },
      { title: "Variance that markers explain", key: "genomic_heritability", format: share },
      { title: "Version", key: "model_version", style: "code" }, { title: "Why held", key: "reason", style: "prose" },
    ] })),
  ];
}
