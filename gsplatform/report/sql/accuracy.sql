-- name: forward
SELECT cycle, trait, n_lines, n_trials, predictive_ability, accuracy,
    tanh(atanh(predictive_ability * 0.999999) - 1.96 / sqrt(greatest(n_lines - 3, 1))) AS low,
    tanh(atanh(predictive_ability * 0.999999) + 1.96 / sqrt(greatest(n_lines - 3, 1))) AS high
FROM validation JOIN so_far USING (cycle) WHERE scheme = 'forward' ORDER BY cycle_number, trait

-- name: observed
WITH pairs AS (
    FROM predicted_and_observed JOIN so_far USING (cycle) QUALIFY cycle_number = max(cycle_number) OVER (PARTITION BY trait)
)
SELECT cycle, trait, line, avg(gebv_deviation) AS predicted, avg(blue_deviation) AS observed
FROM pairs GROUP BY cycle, trait, line ORDER BY hash(line), trait LIMIT $most_points

-- name: models
SELECT cycle, trait, method, status, n_lines, n_markers, genomic_heritability, model_version
FROM models JOIN so_far USING (cycle) ORDER BY cycle_number DESC, trait, status DESC
