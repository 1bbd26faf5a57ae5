-- Declared in schemas/views.toml. They use only SQL that DuckDB 1.0 knows, since any client may open the warehouse.

CREATE VIEW line_history AS
SELECT line, trait, cycle, cycle_number, trial, location, blue, se, b.n_plots, is_check,
    avg(blue) OVER field AS trial_mean,
    rank() OVER (PARTITION BY cycle, trial, trait ORDER BY blue DESC) AS rank_from_highest,
    count(*) OVER field AS n_lines,
    avg(CASE WHEN is_check THEN blue END) OVER field AS check_mean,
    CASE WHEN blue > 0 AND check_mean > 0 THEN 100 * blue / check_mean END AS percent_of_checks
FROM trial_blues b JOIN trials USING (cycle, trial, trait) JOIN cycles USING (cycle)
WHERE excluded_reason IS NULL
WINDOW field AS (PARTITION BY cycle, trial, trait)
ORDER BY line, trait, cycle_number, trial;

CREATE VIEW against_checks AS
SELECT a.line, trait, c.line AS check_line, count(*) AS n_trials, avg(a.blue) AS line_mean, avg(c.blue) AS check_mean,
    line_mean - check_mean AS lead_over_check,
    CASE WHEN line_mean > 0 AND check_mean > 0 THEN 100 * line_mean / check_mean END AS percent_of_checks,
    count(*) FILTER (WHERE a.blue > c.blue) AS n_trials_higher
FROM trial_blues a JOIN trial_blues c USING (cycle, trial, trait) JOIN trials USING (cycle, trial, trait)
WHERE c.is_check AND a.line <> c.line AND excluded_reason IS NULL
GROUP BY a.line, trait, c.line
ORDER BY a.line, trait, c.line;

CREATE VIEW prediction_changes AS
SELECT p.cycle, p.trait, p.line, q.cycle AS previous_cycle, p.gebv, q.gebv AS previous_gebv,
    p.gebv - q.gebv - avg(p.gebv - q.gebv) OVER (PARTITION BY p.cycle, p.trait) AS gebv_change,
    rank() OVER (PARTITION BY p.cycle, p.trait ORDER BY p.gebv DESC) AS rank_from_highest,
    rank() OVER (PARTITION BY p.cycle, p.trait ORDER BY q.gebv DESC) AS previous_rank_from_highest,
    p.reliability, q.reliability AS previous_reliability, p.in_training AND NOT q.in_training AS newly_tested
FROM predictions p
JOIN cycles later ON later.cycle = p.cycle
JOIN cycles earlier ON earlier.cycle_number = later.cycle_number - 1
JOIN predictions q ON q.cycle = earlier.cycle AND q.trait = p.trait AND q.line = p.line;

CREATE VIEW predicted_and_observed AS
SELECT cycle, trait, trial, line, gebv, predicted, reliability, blue,
    gebv - avg(gebv) OVER field AS gebv_deviation, blue - avg(blue) OVER field AS blue_deviation, model_version
FROM forward_predictions
WINDOW field AS (PARTITION BY cycle, trait, trial);

CREATE VIEW top_candidates AS
SELECT trait, line,
    CASE WHEN better IS NOT NULL THEN
        rank() OVER (PARTITION BY trait ORDER BY CASE better WHEN 'lower' THEN gebv ELSE -gebv END)
    END AS rank_from_best,
    rank() OVER (PARTITION BY trait ORDER BY gebv DESC) AS rank_from_highest,
    predicted, gebv, reliability, reliability_in_family, in_training, cohort, family, blue,
    coalesce(n_trials, 0) AS n_trials, cycle
FROM predictions JOIN lines USING (line) LEFT JOIN traits USING (trait) LEFT JOIN blues USING (cycle, trait, line)
WHERE cycle = (SELECT cycle FROM cycles ORDER BY cycle_number DESC LIMIT 1) AND active AND NOT is_check
ORDER BY trait, rank_from_best, rank_from_highest, line;
