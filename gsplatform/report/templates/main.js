// A section returns its cards, or nothing if it has nothing to show. Those that take a trait are redrawn for each.

const SECTIONS = [
  ["decision", "Decision", decisionSection],
  ["candidates", "Candidates", candidatesSection],
  ["trials", "Trials", trialsSection],
  ["accuracy", "Accuracy", accuracySection],
  ["population", "Population", populationSection],
  ["association", "Marker scans", associationSection],
  ["decisions", "Decisions", decisionsSection],
  ["quality", "Data quality", qualitySection],
  ["sources", "Made from", sourcesSection],
].map(([id, title, build]) => ({ title, build, node: html("section", { id }), link: html("a", { href: `#${id}` }, title) }));

function drawSections(sections, trait) {
  for (const { title, build, node, link } of sections) {
    const byTrait = build.length > 0;
    const cards = (trait || !byTrait) && build(trait);
    node.hidden = link.hidden = !cards;
    node.replaceChildren(html("h2", {}, title, byTrait && html("span", {}, trait?.trait)), html("div", { class: "cards" }, cards || []));
  }
}

{
  const decidedOn = distinct(rowsOf("decision_values"), "trait");
  const traits = rowsOf("traits").sort((a, b) => decidedOn.includes(b.trait) - decidedOn.includes(a.trait));
  const onchange = (event) => drawSections(SECTIONS.filter(({ build }) => build.length), traits[event.target.selectedIndex]);
  const chooser = html("label", {}, "Trait ", html("select", { id: "trait", onchange, autocomplete: "off" }, traits.map((each) => html("option", {}, each.trait))));
  const nav = document.querySelector("nav");
  fill(nav, {}, [html("a", { href: "#overview" }, "Overview"), SECTIONS.map(({ link }) => link), traits.length > 1 && chooser]).hidden = false;
  document.getElementById("sections").append(...SECTIONS.map(({ node }) => node));
  drawSections(SECTIONS, traits[0]);
  addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((each) => (each.open = true)));
}
