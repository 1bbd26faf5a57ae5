-- name: forward
SELECT cycle, trait, n_lines, n_trials, predictive_ability, low, high, within_family_ability, accuracy, stated_accuracy
FROM forward ORDER BY cycle_number, trait

-- name: rivals
-- The newest `validate` of each trait and scheme, and its newest curves.
WITH asked AS (
    SELECT s.*, asked_at, cycle_number, count(coalesce(training_size, marker_count)) OVER (PARTITION BY version) > 0 AS is_curve
    FROM validation_scores s JOIN so_far USING (cycle) JOIN analyses USING (version)
)
SELECT version, cycle, trait, scheme, rival, n_lines, n_training, predictive_ability, ability_low, ability_high, lsd_group
FROM asked QUALIFY rank() OVER (PARTITION BY trait, scheme, is_curve ORDER BY cycle_number DESC, asked_at DESC) = 1
ORDER BY trait, asked_at DESC, if(is_curve, n_training, -predictive_ability), n_markers, rival

-- name: observed
WITH pairs AS (
    FROM predicted_and_observed JOIN so_far USING (cycle) QUALIFY cycle_number = max(cycle_number) OVER (PARTITION BY trait)
)
SELECT cycle, trait, line, avg(gebv_deviation) AS predicted, avg(blue_deviation) AS observed
FROM pairs GROUP BY cycle, trait, line ORDER BY hash(line), trait LIMIT $most_points

-- name: models
SELECT cycle, trait, method, status, n_lines, n_markers, genomic_heritability, model_version, if(status = 'held', reason, NULL) AS reason
FROM models JOIN so_far USING (cycle) LEFT JOIN (SELECT cycle, trait, reason FROM promotions) USING (cycle, trait)
ORDER BY cycle_number DESC, trait, status DESC
