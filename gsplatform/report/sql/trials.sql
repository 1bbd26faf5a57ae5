-- name: trials
SELECT cycle, trial, trait, location, n_lines, n_plots, mean, heritability, heritability_borrowed, terms,
    excluded_reason, coalesce(n_set_aside, 0) AS n_set_aside, NULL::VARCHAR AS verdict, NULL::VARCHAR AS reason
FROM trials JOIN so_far USING (cycle)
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
SELECT cycle, trial, trait, line, row, col, value, trend, residual, excluded_reason,
    if(excluded_reason IS NULL, NULL, concat_ws(', ', source_file, 'sheet ' || source_sheet, 'row ' || source_row)) AS place
FROM phenotypes SEMI JOIN kept USING (cycle, trial, trait) WHERE value IS NOT NULL
ORDER BY cycle, trial, trait, row, col, line, value
