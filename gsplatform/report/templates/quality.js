function samplesCard() {
  const rows = rowsOf("samples");
  const tip = (row) => `${row.name}\nCall rate ${share(row.call_rate)}, heterozygosity ${share(row.heterozygosity)}\n${row.excluded_reason ?? ""}`;
  const axes = { x: "call_rate", y: "heterozygosity", tip };
  return rows.length && card("half", "Genotyped samples", "Poor DNA lies to the left. Mixed DNA and early generations lie high.", plot({
    height: 260, x: { label: "Share of markers called", include: [0.9, 1] }, y: { label: "Share of calls heterozygous", include: [0, 0.1] },
    layers: [
      { name: "used", rows: rows.filter((row) => !row.excluded_reason), ...axes },
      { name: "set aside", rows: rows.filter((row) => row.excluded_reason), ...seriesStyle(1), ...axes },
    ],
  }));
}

function qualitySection() {
  const [findings, unmatched, checks] = ["findings", "unmatched", "checks"].map((name) => rowsOf(name));
  const total = [...groupBy(findings, (row) => row.topic).values()].reduce((sum, rows) => sum + rows[0].n_of_topic, 0);
  const failed = checks.filter((check) => !check.passed);
  const outcome = (check) => (check.passed ? "passed" : check.severity);
  return [
    card("half", "What was read", "Everything up to this cycle is either used or set aside with a reason.", dataTable({ rows: rowsOf("balance").filter((row) => row.n_read), columns: [
      { title: "What", key: "what" }, { title: "Read", key: "n_read", format: whole }, { title: "Used", key: "n_used", format: whole },
      { title: "Set aside", value: (row) => row.n_read - row.n_used, format: whole },
    ] })),
    samplesCard(),
    findings.length && card("", "Set aside, or worth a look", total > findings.length && `This file holds ${whole(findings.length)} of ${whole(total)}. The warehouse's table findings has all.`,
      dataTable({ name: "findings", rows: findings, columns: [
        { title: "Outcome", key: "severity", filter: "choice" }, { title: "Topic", key: "topic", filter: "choice" },
        { title: "Cycle", key: "cycle", filter: "choice" }, { title: "Trait", key: "trait", filter: "choice" }, { title: "Subject", key: "subject" },
        { title: "Why", key: "reason", style: "prose" }, { title: "Value", key: "value", format: share, hidden: true }, { title: "Where", key: "place", style: "prose" },
      ] })),
    unmatched.length && card("", "Lines with plots but no genotype", "If a name is only spelt differently in the genotype files, `gsplatform names` suggests its partner.",
      dataTable({ name: "unmatched", rows: unmatched, columns: [
        { title: "Line", key: "line" }, { title: "Trials", key: "n_trials", format: whole },
        { title: "Last tested", key: "cycle", filter: "choice" }, { title: "Why", key: "reason", filter: "choice" },
      ] })),
    checks.length && card("", "Checks", `${whole(checks.length - failed.length)} of ${whole(checks.length)} passed.`, dataTable({ rows: checks, perPage: Math.min(Math.max(failed.length, 4), 20), columns: [
      { title: "Outcome", value: outcome, show: (row) => light(row.passed ? "good" : row.severity === "error" ? "bad" : "fair", outcome(row)), filter: "choice" },
      { title: "Step", key: "asset", filter: "choice" }, { title: "Trait", key: "trait", filter: "choice" }, { title: "Message", key: "message", style: "prose" },
    ] })),
  ];
}

function sourcesSection() {
  return [
    card("half", "Files", "A copy of each is in store/raw, under its SHA-256.", dataTable({ name: "files", rows: rowsOf("files"), columns: [
      { title: "File", key: "source_file", style: "prose" }, { title: "SHA-256", key: "sha256", style: "code", show: (row) => shortened(row.sha256, 17) },
    ] })),
    card("half", "Versions", "Each is a folder in store/versions, and never changes.", dataTable({ name: "versions", rows: rowsOf("versions"), columns: [
      { title: "Step", key: "asset" }, { title: "Trait", key: "trait" }, { title: "Version", key: "version", style: "code" }, { title: "Code", key: "code_version" },
    ] })),
  ];
}
