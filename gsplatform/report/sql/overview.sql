-- A query whose name starts with overview_ is put into words by overview.py. Every other one is embedded in the page.

-- name: overview_facts
SELECT (SELECT strftime(published_at, '%Y-%m-%d %H:%M') FROM snapshots WHERE is_current) AS published_at,
    (SELECT snapshot FROM snapshots WHERE is_current) AS snapshot,
    (SELECT count(*) FROM so_far) AS n_cycles,
    (SELECT count(DISTINCT line) FROM predictions WHERE cycle = $cycle) AS n_predicted,
    (SELECT count(DISTINCT (cycle, trial)) FROM trials SEMI JOIN so_far USING (cycle)) AS n_trials,
    (SELECT count(*) FROM phenotypes SEMI JOIN so_far USING (cycle) WHERE excluded_reason IS NULL) AS n_values,
    (SELECT max(n_markers) FROM models WHERE cycle = $cycle) AS n_markers

-- name: overview_trust
WITH scored AS (
    SELECT *, cycle AS scored_in, n_lines AS n_scored FROM forward
    QUALIFY row_number() OVER (PARTITION BY trait ORDER BY cycle_number DESC) = 1
), held_out AS (
    -- The newest `validate` of this cycle that scored one model, on lines that it had not seen anywhere.
    SELECT trait, any_value(method) AS validated, any_value(predictive_ability) AS held_out_ability
    FROM validation_scores s JOIN analyses USING (version)
    WHERE s.cycle = $cycle AND scheme IN ('folds', 'holdout', 'family', 'progeny') GROUP BY trait, asked_at HAVING count(*) = 1
    QUALIFY row_number() OVER (PARTITION BY trait ORDER BY asked_at DESC) = 1
), in_use AS (
    SELECT trait, any_value(model_version) AS model_version, count(*) FILTER (in_training) AS n_trained,
        avg(reliability) FILTER (NOT in_training) AS untested_reliability
    FROM predictions WHERE cycle = $cycle GROUP BY trait
)
SELECT trait, n_trained, untested_reliability, predictive_ability, low, high, accuracy, stated_accuracy, n_scored, scored_in,
    validated, held_out_ability,
    trait IN (SELECT trait FROM promotions WHERE cycle = $cycle AND status = 'held') AS is_held,
    (SELECT any_value(genomic_heritability) FROM models m WHERE m.model_version = in_use.model_version) AS explained
FROM (SELECT DISTINCT trait FROM trials SEMI JOIN so_far USING (cycle))
LEFT JOIN in_use USING (trait) LEFT JOIN scored USING (trait) LEFT JOIN held_out USING (trait)
ORDER BY NOT contains(trait, 'yield'), trait

-- name: overview_arrivals
WITH earlier AS (SELECT cycle FROM so_far WHERE cycle <> $cycle)
SELECT count(DISTINCT trial) AS n_trials, count(value) AS n_values, count(DISTINCT line) AS n_lines,
    count(DISTINCT line) FILTER (
        line NOT IN (SELECT line FROM phenotypes SEMI JOIN earlier USING (cycle) WHERE line IS NOT NULL)
    ) AS n_new_lines,
    (
        SELECT count(DISTINCT line) FROM samples
        ANTI JOIN (FROM samples SEMI JOIN earlier USING (cycle) WHERE excluded_reason IS NULL) USING (line)
        WHERE cycle = $cycle AND excluded_reason IS NULL
    ) AS n_genotyped
FROM phenotypes WHERE cycle = $cycle AND value IS NOT NULL

-- name: overview_moves
WITH moves AS (
    SELECT *, least(20, ceil(count(*) OVER (PARTITION BY trait) / 5))::BIGINT AS n_top,
        row_number() OVER (PARTITION BY trait ORDER BY if(better = 'lower', gebv, -gebv), line) AS place,
        row_number() OVER (PARTITION BY trait ORDER BY if(better = 'lower', previous_gebv, -previous_gebv), line) AS previous_place
    FROM prediction_changes LEFT JOIN traits USING (trait) WHERE cycle = $cycle
), trained AS (
    SELECT cycle, trait, any_value(model_version) AS model_version, count(*) FILTER (in_training) AS n_trained
    FROM predictions JOIN cycles USING (cycle) WHERE cycle_number - (SELECT cycle_number FROM shown) IN (-1, 0) GROUP BY ALL
)
SELECT m.trait, n_top, if(better IS NULL, 'highest', 'best') AS top, corr(gebv, previous_gebv) AS correlation,
    count(*) FILTER (greatest(place, previous_place) <= n_top) AS n_stayed,
    a.model_version <> b.model_version AS retrained, a.n_trained AS n_after, b.n_trained AS n_before
FROM moves m JOIN trained a USING (cycle, trait) JOIN trained b ON b.cycle = previous_cycle AND b.trait = m.trait
GROUP BY m.trait, n_top, top, retrained, n_after, n_before ORDER BY NOT contains(m.trait, 'yield'), m.trait

-- name: overview_attention
SELECT 'bad' AS light, 'The last run stopped, so these results lack the newest files' AS title,
    string_agg(message, ' ' ORDER BY message) AS text, '' AS subject, 'quality' AS section
FROM checks WHERE NOT passed AND severity = 'error' HAVING count(*) > 0
UNION ALL (
    SELECT 'bad', 'The new model is held back', rtrim(reason, '.') || if(trained_in IS NULL, '. There are no predictions.', '. Predictions are still from the model of ' || trained_in || '.'),
        trait, 'accuracy'
    FROM promotions WHERE cycle = $cycle AND status = 'held' ORDER BY trait
) UNION ALL (
    SELECT if(quarantined, 'bad', 'fair'), if(quarantined, 'Quarantined, so no model learns from it', 'Failed the gate, but is in use'),
        format('In {}, {}.', trait, rtrim(reason, '.')) || if(quarantined, ' Correct the file, or accept the trial with gsplatform accept.', ''),
        trial || ' of ' || cycle, 'trials'
    FROM gate JOIN so_far USING (cycle) WHERE verdict = 'fail' AND (quarantined OR cycle = $cycle) ORDER BY cycle_number DESC, trial, trait
) UNION ALL (
    SELECT 'fair', 'Trial set aside', string_agg(DISTINCT excluded_reason, '; ' ORDER BY excluded_reason) || '.',
        trial || ', ' || string_agg(trait, ', ' ORDER BY trait), 'trials'
    FROM trials ANTI JOIN (FROM gate WHERE quarantined) USING (cycle, trial, trait)
    WHERE cycle = $cycle AND excluded_reason IS NOT NULL GROUP BY trial ORDER BY trial
) UNION ALL (
    SELECT 'unknown', format('The gate cannot vouch for {:,} new trial{}', count(DISTINCT trial), if(count(DISTINCT trial) = 1, '', 's')),
        'There is too little evidence to tell whether the values belong to the names. They are used all the same.', '', 'trials'
    FROM gate WHERE cycle = $cycle AND verdict = 'cannot tell'
        AND (trial, trait) NOT IN (SELECT (subject, trait) FROM findings WHERE cycle = $cycle AND topic = 'doubtful trial')
    HAVING count(*) > 0
) UNION ALL (
    SELECT 'fair', format('{:,} tested line{} no usable genotype', count(*), if(count(*) = 1, ' has', 's have')),
        'Their plots cannot train the model. If names are only spelt differently, the command gsplatform names suggests partners.',
        '', 'quality'
    FROM lines SEMI JOIN (FROM phenotypes SEMI JOIN so_far USING (cycle)) USING (line)
    WHERE NOT genotyped AND EXISTS (FROM samples) HAVING count(*) > 0
) UNION ALL (
    SELECT 'fair', regexp_extract(any_value(message ORDER BY trait), '^(.*?)(: |\. |, so |\.$|$)', 1), any_value(message ORDER BY trait),
        coalesce(string_agg(DISTINCT trait, ', ' ORDER BY trait), ''), 'quality'
    FROM checks WHERE cycle = $cycle AND NOT passed AND severity <> 'error'
        -- Other rows say the same as these, with each case.
        AND asset <> 'gate'
        AND name NOT IN ('plausible_values', 'call_rate', 'repeat_samples')
    GROUP BY asset, name ORDER BY asset, name
) UNION ALL (
    SELECT if(severity = 'warning' OR topic IN ('gross value', 'out of range'), 'fair', 'info'),
        if(count(*) = 1, concat_ws(', ', any_value(subject), any_value(trait)), format('{:,} {}s', count(*), kind))
            || if(severity = 'excluded', ' set aside', ''),
        first(
            format('{}: {}.', concat_ws(', ', subject, trait, source_file, 'row ' || source_row), reason)
            ORDER BY -abs(value), subject, trait, reason
        ).concat(if(count(*) > 1, ' The others are under Data quality.', '')),
        upper(topic[1]) || topic[2:], 'quality'
    FROM findings_so_far
    WHERE severity <> 'note' AND coalesce(cycle, $cycle) = $cycle AND topic NOT IN ('trial set aside', 'no value', 'quarantined')
    GROUP BY severity, kind, topic ORDER BY severity DESC, topic
) UNION ALL (
    SELECT 'unknown', 'Is higher or lower better?',
        'Until the settings have better = "higher" or "lower" under the trait, lines are listed from the highest down.',
        string_agg(trait, ', ' ORDER BY trait), 'candidates'
    FROM (SELECT DISTINCT trait FROM models WHERE cycle = $cycle) LEFT JOIN traits USING (trait)
    WHERE better IS NULL HAVING count(*) > 0
)
