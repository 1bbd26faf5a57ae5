// A table that sorts, filters and downloads. Only one page of rows is ever in the document.

/**
 * A column has a `title` and a `key` or a `value(row)`. It may have a `format` (it is then numeric), `show(row)`,
 * a `style`, a `help` text, a `filter` ("choice" or "least"), and `hidden` to be in the download only.
 */
function dataTable({ name, rows, columns, perPage = 10, onFilter, onChoose, chosen }) {
  const valueOf = (column, row) => (column.value ? column.value(row) : row[column.key]) ?? null;
  const all = columns.filter((column) => column && rows.some((row) => valueOf(column, row) !== null));
  const visible = all.filter((column) => !column.hidden);
  const tests = new Map();
  const [body, count] = [html("tbody"), html("span", { class: "note", role: "status" })];
  let [sorted, shown, page] = [rows, rows, 0];

  const turn = (by) => html("button", { onclick: () => draw(page + by) }, by < 0 ? "Previous" : "Next");
  const [previous, next] = [turn(-1), turn(1)];
  const heads = visible.map((column) =>
    html("th", { class: column.format && "number", title: column.help, scope: "col" }, html("button", { onclick: () => sortBy(column) }, column.title)));

  function cell(column, row) {
    const value = valueOf(column, row);
    const content = column.show?.(row) ?? (column.format ? column.format(value) : value);
    return html("td", { class: column.format ? "number" : column.style, title: !column.style && value?.length > 30 && value }, content);
  }

  function tableRow(row) {
    const node = html("tr", { class: row === chosen && "chosen" }, visible.map((column) => cell(column, row)));
    const choose = () => {
      body.querySelector(".chosen")?.classList.remove("chosen");
      node.classList.add("chosen");
      onChoose((chosen = row));
    };
    return onChoose ? fill(node, { tabindex: 0, onclick: choose, onkeydown: (event) => event.key === "Enter" && choose() }, []) : node;
  }

  function draw(toPage) {
    page = toPage;
    const [first, last] = [page * perPage, Math.min((page + 1) * perPage, shown.length)];
    body.replaceChildren(...shown.slice(first, last).map(tableRow));
    count.textContent = shown.length ? `${whole(first + 1)} to ${whole(last)} of ${whole(shown.length)}` : "No row matches";
    if (shown.length < rows.length) count.append(`, filtered from ${whole(rows.length)}`);
    [previous.disabled, next.disabled] = [page === 0, last === shown.length];
  }

  function refilter() {
    const active = [...tests.values()].filter(Boolean);
    shown = sorted.filter((row) => active.every((test) => test(row)));
    draw(0);
  }

  function sortBy(column) {
    const head = heads[visible.indexOf(column)];
    const direction = head.ariaSort === "ascending" ? -1 : 1;
    for (const each of heads) each.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const compare = column.format ? (a, b) => a - b : naturally;
    sorted = rows
      .map((row) => [valueOf(column, row), row])
      .sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : direction * compare(a, b)))
      .map(([, row]) => row);
    refilter();
  }

  function control(node, label, testFor) {
    const oninput = () => {
      tests.set(node, node.value && testFor(node.value));
      refilter();
      onFilter?.(shown);
    };
    return fill(node, { "aria-label": label, oninput }, []);
  }

  function filterFor(column) {
    if (column.filter === "least") {
      const input = html("input", { type: "number", step: 0.05, min: 0, max: 1, placeholder: `${column.title} ≥` });
      return control(input, `Least ${column.title}`, (least) => (row) => valueOf(column, row) >= Number(least));
    }
    const levels = column.filter ? [...new Set(rows.map((row) => valueOf(column, row)))].filter(Boolean).sort(naturally) : [];
    const options = [html("option", { value: "" }, `${column.title}: all`), levels.map((level) => html("option", { value: level }, level))];
    return levels.length > 1 && control(html("select", {}, options), column.title, (level) => (row) => valueOf(column, row) === level);
  }

  const texts = visible.filter((column) => !column.format);
  const search = control(html("input", { type: "search", placeholder: "Search" }), "Search", (typed) => {
    const wanted = typed.trim().toLowerCase();
    return (row) => texts.some((column) => valueOf(column, row)?.toLowerCase().includes(wanted));
  });
  const save = () => download(name, [all.map((column) => column.title), ...shown.map((row) => all.map((column) => valueOf(column, row)))]);
  const long = rows.length > perPage;
  draw(0);
  return [
    long && html("div", { class: "tools" }, search, visible.map(filterFor)),
    html("div", { class: "scroll" }, html("table", { "data-name": name }, html("thead", {}, html("tr", {}, heads)), body)),
    (long || name) && html("div", { class: "tools" }, count, long && [previous, next], name && html("button", { onclick: save }, "Download CSV")),
  ];
}

/** Save rows as CSV. As in `gsplatform sql`, an apostrophe goes before text that a spreadsheet would run. */
function download(name, rows) {
  const quoted = (text) => `"${(/^([=@\t\r]|[+-](?![0-9.]*$))/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
  const lines = rows.map((row) => `${row.map((value) => (typeof value === "string" ? quoted(value) : (value ?? ""))).join(",")}\r\n`);
  // Without the byte-order mark, Excel misreads accented names.
  const link = html("a", { href: URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" })), download: `${name}-${DATA.cycle}.csv` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
