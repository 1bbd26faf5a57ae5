function outcomesCard() {
  const rows = rowsOf("decision_outcomes");
  const byTrait = groupBy(rows, (row) => row.trait);
  const formats = new Map([...byTrait].map(([trait, own]) => [trait, formatFor([0, ...own.map((row) => row.selected_mean / 3)])]));
  const figure = (title, key) => ({ title, key, format: share, show: (row) => formats.get(row.trait)(row[key]) });
  return rows.length && card("", "How the chosen lines did later", "In trials that came in after the decision, in each trait's unit.", dataTable({ name: "outcomes", rows, columns: [
    { title: "Decision", key: "decision", filter: "choice" }, { title: "Trait", key: "trait", filter: "choice" },
    { title: "Cycle", key: "cycle" }, { title: "Trial", key: "trial" },
    { title: "Kept lines", key: "n_selected", format: whole }, { title: "Dropped lines", key: "n_rest", format: whole },
    figure("Mean of kept", "selected_mean"), figure("Mean of checks", "check_mean"), figure("Kept less dropped", "lead_over_rest"),
    figure("Its standard error", "lead_se"), figure("As predicted", "predicted_lead"),
  ] }));
}

/** The one decision that a report is of. */
function decisionSection() {
  const rows = rowsOf("decision_lines");
  if (!rows.length) return null;
  const format = formatFor(rows.map((row) => row.value));
  const traits = [...groupBy(rowsOf("decision_values"), (row) => row.trait)].map(([trait, own]) => {
    const byLine = new Map(own.map((row) => [row.line, row.predicted]));
    return { title: `Predicted ${trait}`, value: (row) => byLine.get(row.line), format: formatFor([...byLine.values()]) };
  });
  const layer = (name, style) => ({
    name, rows: rows.filter((row) => row.choice === name), x: "value", y: "reliability", ...style,
    tip: (row) => `${row.line}\nValue ${format(row.value)}, reliability ${share(row.reliability)}\n${row.outcome}`,
  });
  return [
    rows.some((row) => row.value !== null && row.reliability !== null) && card("", "Kept and dropped", "Hover to name a line.", plot({
      width: 1180, height: 260, x: { label: "Value ranked on: the index, or the trait as a difference from the training lines' mean" }, y: { label: "Reliability (0 to 1)" },
      layers: [layer("dropped", { colour: COLOURS.grey }), layer("kept", { mark: "diamond", size: 3.5 })],
    })),
    card("", "Every candidate", "The lines kept come first.", dataTable({ name: "decision", rows, perPage: Math.min(Math.max(rowsOf("decisions")[0].n_selected + 3, 10), 60), columns: [
      { title: "Rank", key: "rank", format: whole }, { title: "Line", key: "line" }, { title: "Choice", key: "choice", filter: "choice" },
      { title: "Family", key: "family", filter: "choice" }, { title: "Value", key: "value", format },
      { title: "Reliability", key: "reliability", format: share, filter: "least" }, ...traits, { title: "Why", key: "outcome", style: "prose" },
    ] })),
    outcomesCard(),
  ];
}

function decisionsSection() {
  const rows = rowsOf("decisions");
  return rows.length && !DATA.decision && [
    card("", "Recorded so far", "`gsplatform report --decision NAME` shows one in full, with what was known then.", dataTable({ name: "decisions", rows, columns: [
      { title: "Decision", key: "decision" }, { title: "Date", key: "decided_on" }, { title: "By", key: "decided_by" }, { title: "Cycle", key: "cycle", filter: "choice" },
      { title: "Kept", key: "n_selected", format: whole }, { title: "Of", key: "n_candidates", format: whole },
      { title: "Rule", key: "rule", style: "prose" }, { title: "Reason", key: "reason", style: "prose" }, { title: "Replaced by", key: "superseded_by" },
    ] })),
    outcomesCard(),
  ];
}
