-- name: traits
SELECT trait, unit, better FROM trials SEMI JOIN so_far USING (cycle) LEFT JOIN traits USING (trait)
GROUP BY trait, unit, better ORDER BY NOT contains(trait, 'yield'), count(*) DESC, trait

-- name: candidates
-- A trait with no model shows its lines' BLUEs alone. Past the limit, the lines kept are those that rank best for any trait.
WITH estimates AS (
    SELECT trait, line, predicted, reliability, reliability_in_family, in_training, blue, se, n_trials,
        coalesce(gebv, if(trait IN (SELECT trait FROM predictions WHERE cycle = $cycle), NULL, blup)) AS merit
    FROM (FROM predictions WHERE cycle = $cycle) FULL JOIN (FROM blues WHERE cycle = $cycle) USING (trait, line)
), ranked AS (
    SELECT *, count(*) OVER (PARTITION BY trait) AS n_lines,
        if(merit IS NULL, NULL, rank() OVER (PARTITION BY trait ORDER BY if(better = 'lower', merit, -merit))) AS rank
    FROM estimates LEFT JOIN traits USING (trait)
), kept AS (
    SELECT line FROM ranked JOIN lines USING (line) GROUP BY line, is_check, active
    ORDER BY NOT is_check, NOT active, min(if(better IS NULL, least(rank, n_lines + 1 - rank), rank)), line
    LIMIT $most_predictions // (SELECT greatest(count(DISTINCT trait), 1) FROM estimates)
)
SELECT trait, line, rank, predicted, round(reliability, 4) AS reliability,
    round(reliability_in_family, 2) AS reliability_in_family, gebv_change, blue, se, n_trials, cohort, coalesce(family, parent1 || ' / ' || parent2) AS family,
    CASE WHEN is_check THEN 'check' WHEN NOT active THEN 'dropped' WHEN in_training OR blue IS NOT NULL THEN 'tested' ELSE 'untested' END AS status
FROM ranked SEMI JOIN kept USING (line) JOIN lines USING (line) LEFT JOIN pedigree USING (line)
LEFT JOIN (SELECT trait, line, gebv_change FROM prediction_changes WHERE cycle = $cycle) USING (trait, line)
ORDER BY trait, rank, line

-- name: candidate_counts
SELECT trait, count(*) AS n_lines
FROM (SELECT trait, line FROM predictions WHERE cycle = $cycle UNION SELECT trait, line FROM blues WHERE cycle = $cycle)
GROUP BY trait ORDER BY trait
