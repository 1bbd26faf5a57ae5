"""Double selection in a gene bank (Yu et al.): python gene_bank.py PROGRAMME TRAIT"""

import sys

import gsplatform as gs

programme, trait = gs.Programme(sys.argv[1]), sys.argv[2]

# Let the tested lines stand for a gene bank, of which a sixth has been phenotyped.
values = programme.sql(
    "SELECT line, blue FROM top_candidates WHERE trait = ? AND blue IS NOT NULL ORDER BY line", [trait]
).set_index("line")["blue"]
bank = programme.genotypes().select(values.index)
core = gs.choose_training_set(bank, len(values) // 6, method="stratified")
predictions = gs.fit(bank, values[core], model="gblup").predict(bank)
rest = predictions.set_index("line").drop(core).assign(observed=values)

# U bounds a line's reliability: it is low for accessions unlike any that were phenotyped.
high = rest["u_bound"] > rest["u_bound"].median()
print(f"Trained on {len(core)} of {len(values)} accessions. Predictive ability in the rest")
for name, half in [("high U", rest[high]), ("low U", rest[~high])]:
    print(f"  {name} (mean {half['u_bound'].mean():.2f}): {half['gebv'].corr(half['observed']):.2f}")

# Select twice. Among high predictions, those with high U are the safe choice, and those with low U bring new diversity.
count = len(rest) // 10
print(f"\nMean {trait} of {count} accessions chosen for high values, against {rest['observed'].mean():.4g} for all")
for method in ("exploit", "explore"):
    chosen = gs.choose_training_set(bank, count, method=method, candidates=rest.index, predictions=predictions)
    print(f"  {method}: {values[chosen].mean():.4g}, at a mean U of {rest['u_bound'][chosen].mean():.2f}")
