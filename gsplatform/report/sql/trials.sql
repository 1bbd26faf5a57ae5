-- name: trials
SELECT cycle, trial, trait, location, n_lines, n_plots, mean, heritability, heritability_borrowed, terms,
    excluded_reason, coalesce(n_set_aside, 0) AS n_set_aside, verdict, reason
FROM trials JOIN so_far USING (cycle) LEFT JOIN (SELECT cycle, trial, trait, verdict, reason FROM gate) USING (cycle, trial, trait)
LEFT JOIN (
    SELECT cycle, trial, trait, count(*) AS n_set_aside FROM phenotypes
    WHERE excluded_reason IS NOT NULL AND value IS NOT NULL GROUP BY ALL
) USING (cycle, trial, trait)
ORDER BY cycle_number DESC, trial, trait

-- name: plots
-- Whole trials, the newest first, up to the limit.
WITH kept AS (
    SELECT cycle, trial, trait FROM phenotypes JOIN so_far USING (cycle) GROUP BY cycle, cycle_number, trial, trait
    QUALIFY sum(count(*)) OVER (ORDER BY cycle_number DESC, trial, trait) <= $most_plots
)
SELECT cycle, trial, trait, line, row, col, value, trend, round(residual, 2) AS residual,
    -- Where the whole trial was set aside, its field is drawn as it is, since that may show why.
    if(starts_with(p.excluded_reason, 'trial set aside'), NULL, p.excluded_reason) AS excluded_reason,
    if(p.excluded_reason IS NULL, NULL, concat_ws(', ', source_file, 'sheet ' || source_sheet, 'row ' || source_row)) AS place
FROM phenotypes p SEMI JOIN kept USING (cycle, trial, trait) WHERE value IS NOT NULL
ORDER BY cycle, trial, trait, row, col, line, value
