const SCAN_METHODS = { emma: "mixed model", farmcpu: "FarmCPU" };

/** Lay the chromosomes end to end. Markers with no position go in the order of their names. */
function alongGenome(markers) {
  const chromosomes = [...groupBy(markers, (row) => row.chromosome ?? "unplaced")].sort(([a], [b]) => naturally(a, b));
  const byPosition = markers.every((row) => row.chromosome === null || row.position !== null) && markers.some((row) => row.chromosome !== null);
  const genome = chromosomes.reduce((sum, [, rows]) => sum + extent(rows.map((row) => row.position))[1], 0);
  const [placed, ticks] = [[], []];
  let start = 0;
  for (const [at, [name, rows]] of chromosomes.entries()) {
    const place = (row) => (byPosition && row.chromosome !== null ? row.position / genome : row.along / row.n_tested);
    const [low, high] = extent(rows.map(place));
    for (const row of rows) placed.push({ ...row, x: start + place(row) - low, odd: at % 2 });
    const middle = start + (high - low) / 2;
    if (middle - (ticks.at(-1)?.[0] ?? -1) > 0.012 * Math.min(name.length, 8) + 0.01) ticks.push([middle, shortened(name, 8)]);
    start += high - low + 0.1 / chromosomes.length;
  }
  return { placed, ticks };
}

function scanCards(rows) {
  const [{ method, cycle, n_hits: hits, n_tested: tested }] = rows;
  const { placed, ticks } = alongGenome(rows);
  const small = (value) => value?.toPrecision(2) ?? "";
  const tip = (row) => `${row.marker}\np ${small(10 ** -row.strength)}, false discovery rate ${small(row.q_value)}`;
  const style = { x: "x", y: "strength", size: 2.25, tip };
  const name = SCAN_METHODS[method] ?? method;
  return [
    card("two-thirds", `Manhattan plot: ${name}, on the data of ${cycle}`, `The higher a marker, the stronger its link with the trait. Hits: ${whole(hits)} of ${whole(tested)} markers.`, plot({
      width: 780, height: 300, x: { label: "Chromosome", ticks }, y: { label: "−log₁₀ p", include: [0, 4] },
      layers: [
        { ...style, rows: placed.filter((row) => !row.is_hit && row.odd), colour: COLOURS.grey },
        { ...style, rows: placed.filter((row) => !row.is_hit && !row.odd) },
        { ...style, name: "hit", rows: placed.filter((row) => row.is_hit), colour: COLOURS.red, mark: "diamond", size: 3 },
      ],
    })),
    card("third", "QQ plot", "Most markers should follow the dashed line.", plot({
      width: 370, height: 300, x: { label: "−log₁₀ p expected by chance" }, y: { label: "−log₁₀ p observed" },
      layers: [{ ...style, rows, x: "expected" }, { rows: [rows[0], rows.at(-1)], x: "expected", y: "expected", colour: COLOURS.ink, joined: true, dashed: true, size: 0 }],
    })),
    hits && card("", `The strongest hits: ${name}`, "", dataTable({ name: "hits", rows: rows.slice(0, 500).filter((row) => row.is_hit), perPage: 5, columns: [
      { title: "Marker", key: "marker" }, { title: "Chromosome", key: "chromosome", filter: "choice" },
      { title: "Position", key: "position", format: formatFor(rows.map((row) => row.position)) }, { title: "Allele", key: "counted_allele" },
      { title: "Effect of one copy", key: "effect", format: formatFor(rows.map((row) => row.effect), "exceptZero") },
      { title: "Minor allele frequency", key: "minor_allele_frequency", format: share },
      { title: "Share explained", key: "marker_r2", format: share }, { title: "False discovery rate", key: "q_value", format: small },
    ] })),
  ];
}

function associationSection(trait) {
  const scans = [...groupBy(rowsOf("scans", trait), (row) => row.method).values()];
  return scans.length && scans.map(scanCards);
}
