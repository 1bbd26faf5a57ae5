const STATUSES = {
  dropped: { colour: COLOURS.grey },
  tested: { colour: COLOURS.blue },
  untested: { colour: COLOURS.orange, mark: "square" },
  check: { colour: COLOURS.ink, mark: "diamond", size: 3.5 },
};

function candidatesSection(trait) {
  const rows = rowsOf("candidates", trait);
  if (!rows.length) return null;
  const hasModel = rows.some((row) => row.predicted !== null);
  const values = rows.map((row) => (hasModel ? row.predicted : row.blue));
  const format = formatFor(values);
  const byTrait = groupBy(rowsOf("candidates"), (row) => row.trait);
  const others = rowsOf("traits").filter((other) => other !== trait).flatMap((other, at) => {
    const byLine = new Map((byTrait.get(other.trait) ?? []).map((row) => [row.line, row]));
    const of = (key) => (row) => byLine.get(row.line)?.[key];
    return [
      { title: `Predicted ${other.trait}`, value: of("predicted"), format: formatFor([...byLine.values()].map((row) => row.predicted)), hidden: at >= 6 },
      { title: `Reliability of ${other.trait}`, value: of("reliability"), format: share, hidden: true },
    ];
  });
  const columns = [
    { title: "Rank", key: "rank", format: whole },
    { title: "Line", key: "line" },
    { title: "Status", key: "status", filter: "choice" },
    { title: "Cohort", key: "cohort", filter: "choice" },
    { title: "Family", key: "family", filter: "choice" },
    { title: `Predicted ${trait.trait}`, key: "predicted", format, help: "From markers, and from the plots of the line and its relatives" },
    { title: "Reliability", key: "reliability", format: share, filter: "least", help: "From 0, a guess, to 1, certain" },
    { title: "Among sibs", key: "reliability_in_family", format: share, help: "The reliability of a choice within the line's family" },
    { title: "Change", key: "gebv_change", format: formatFor(values, "exceptZero"), help: "Since last cycle, relative to the average line" },
    { title: "Field mean", key: "blue", format, help: "The line's own BLUE across its trials" },
    { title: "Its standard error", key: "se", format, hidden: hasModel },
    { title: "Trials", key: "n_trials", format: whole },
    ...others,
  ];

  const chart = html("div");
  const drawChart = (shown) => chart.replaceChildren(plot({
    width: 1180, height: 300,
    x: { label: withUnit(trait, `Predicted ${trait.trait}`), include: extent(values) },
    y: { label: "Reliability (0 to 1)", include: extent(rows.map((row) => row.reliability)) },
    layers: Object.entries(STATUSES).map(([status, style]) => ({
      ...style, name: status, rows: shown.filter((row) => row.status === status), x: "predicted", y: "reliability",
      tip: (row) => `${row.line}\nRank ${whole(row.rank)}, ${row.status}\n${trait.trait} ${format(row.predicted)}, reliability ${share(row.reliability)}`,
    })),
  }));
  if (hasModel) drawChart(rows);

  const total = rowsOf("candidate_counts", trait)[0].n_lines;
  const order = trait.better ? `Best first: ${trait.better} is better.` : "Highest first: the settings do not say which way is better.";
  const basis = hasModel ? "" : " There is no genomic model, so ranks are from field results, shrunk by how much is known of each line.";
  const sibs = rows.some((row) => row.reliability_in_family !== null) ? " For a choice within a family, go by the reliability among sibs." : "";
  const cut = rows.length < total ? ` Of ${whole(total)} lines, this file holds the ${whole(rows.length)} that rank best for any trait; the warehouse has all.` : "";
  return [
    hasModel && card("", "Prediction against reliability", "The higher a point, the less its prediction is likely to move. Hover to name a line. The table's filters apply here too.", chart),
    card("", "Ranking", order + basis + sibs + cut, dataTable({ name: "candidates", rows, columns, perPage: 20, onFilter: hasModel ? drawChart : null })),
  ];
}
