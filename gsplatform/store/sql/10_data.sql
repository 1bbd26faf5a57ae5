-- The files of this folder turn stored versions into the warehouse's tables, in the order of their names.
-- A quoted name with a point in it is an asset's stored table, stacked over cycles and traits.

CREATE TEMP TABLE newest AS SELECT arg_max(cycle, cycle_number) AS cycle, arg_min(cycle, cycle_number) AS first FROM cycles;

INSERT INTO trials BY NAME SELECT * EXCLUDE (version, spread) FROM "trial_blues.trials";

INSERT INTO trial_blues BY NAME
SELECT cycle, trait, trial, line, blue, se, n_plots, is_check FROM "trial_blues.trial_blues";

INSERT INTO phenotypes BY NAME
SELECT r.cycle, r.trial, nullif(r.location, '') AS location, nullif(r.line, '') AS line, r.name, r.trait, r.value,
    r.plot, r.rep, r.block, r.row, r.col, r.is_check, a.trend, a.residual,
    coalesce(r.passed_over, p.excluded_reason, a.excluded_reason) AS excluded_reason, r.kept_reason,
    r.source_file, r.source_sheet, r.source_row
FROM "intake.records" r
LEFT JOIN "phenotypes.plots" p USING (cycle, trait, record)
LEFT JOIN "trial_blues.plots" a USING (cycle, trait, record)
JOIN cycles USING (cycle)
ORDER BY cycle_number, r.trait, r.trial, r.line, r.source_file, r.source_row;

INSERT INTO blues BY NAME SELECT * EXCLUDE (version) FROM "blues.blues";

INSERT INTO heritabilities BY NAME SELECT * EXCLUDE (version) FROM "blues.heritabilities";

INSERT INTO environments BY NAME SELECT * EXCLUDE (version) FROM "blues.environments";

INSERT INTO environment_correlations BY NAME SELECT * EXCLUDE (version) FROM "blues.environment_correlations";

INSERT INTO stability BY NAME SELECT * EXCLUDE (version) FROM "blues.stability";

INSERT INTO trial_links
SELECT trait, a.cycle, a.trial, b.cycle, b.trial, count(*)
FROM trial_blues a JOIN trial_blues b USING (trait, line) WHERE (a.cycle, a.trial) <> (b.cycle, b.trial)
GROUP BY ALL ORDER BY ALL;

UPDATE trials SET connected_set = sets.connected_set
FROM (
    SELECT t.cycle, trial, trait, min(connected_set) AS connected_set
    FROM trial_blues t JOIN (SELECT * FROM blues SEMI JOIN newest USING (cycle)) USING (trait, line) GROUP BY ALL
) sets WHERE (sets.cycle, sets.trial, sets.trait) = (trials.cycle, trials.trial, trials.trait);

INSERT INTO trait_correlations
WITH entries AS (
    SELECT cycle, trait, line, blup FROM blues
    ANTI JOIN (
        SELECT later.cycle, trait, line FROM trial_blues JOIN cycles USING (cycle)
        JOIN cycles later ON later.cycle_number >= cycles.cycle_number GROUP BY ALL HAVING bool_and(is_check)
    ) USING (cycle, trait, line)
)
SELECT cycle, a.trait, b.trait, count(*), round(corr(a.blup, b.blup), 9) AS correlation
FROM entries a JOIN entries b USING (cycle, line) WHERE a.trait <> b.trait
GROUP BY ALL HAVING count(*) >= 5 AND isfinite(correlation) ORDER BY ALL;

INSERT INTO variance_components BY NAME SELECT * EXCLUDE (version) FROM "trial_blues.variance_components";

INSERT INTO variance_components BY NAME SELECT * EXCLUDE (version) FROM "blues.variance_components";

INSERT INTO samples BY NAME
SELECT s.name, s.line, coalesce(s.counts_from, (SELECT first FROM newest)) AS cycle, g.call_rate, g.heterozygosity,
    g.excluded_reason, s.source_file, s.source_row
FROM "intake.samples" s
JOIN (SELECT * FROM "genotypes.samples" SEMI JOIN newest USING (cycle)) g USING (sample_key)
ORDER BY s.source_file, s.number;

INSERT INTO markers BY NAME
SELECT marker, coalesce(m.chromosome, nullif(p.chromosome, '')) AS chromosome, coalesce(m.position, p.position) AS position,
    centimorgans, nullif(counted, '') AS counted_allele, nullif(other, '') AS other_allele
FROM "genotypes.panel" p SEMI JOIN newest USING (cycle) LEFT JOIN "intake.map" m USING (marker)
ORDER BY marker;

INSERT INTO lines BY NAME
WITH tested AS (
    SELECT line, arg_min(cycle, cycle_number) AS cycle, bool_or(is_check) AS is_check
    FROM phenotypes JOIN cycles USING (cycle) WHERE line IS NOT NULL GROUP BY line
), typed AS (
    SELECT line, arg_min(arrived, cycle_number) AS cycle, count(*) AS n_samples
    FROM "intake.samples" LEFT JOIN cycles ON cycle = arrived GROUP BY line
)
SELECT line, line IN (SELECT line FROM samples WHERE excluded_reason IS NULL) AS genotyped,
    coalesce(f.cohort, tested.cycle, typed.cycle) AS cohort, f.family, f.stage,
    coalesce(f.is_check, false) OR coalesce(tested.is_check, false) AS is_check, coalesce(f.active, true) AS active,
    coalesce(n_samples, 0) AS n_samples
FROM tested FULL JOIN typed USING (line) FULL JOIN "intake.line_facts" f USING (line)
ORDER BY line;

UPDATE lines SET disagreement = r.disagreement
FROM (SELECT * FROM "genotypes.repeats" SEMI JOIN newest USING (cycle)) r WHERE r.line = lines.line;

INSERT INTO pedigree BY NAME SELECT * FROM "intake.pedigree";
