-- These read today's warehouse even in a decision's report, so that it shows what became of the decision.

-- name: decisions
SELECT decision, analysis, cycle, strftime(decided_at, '%Y-%m-%d') AS decided_on, decided_by, reason, rule, pool,
    n_candidates, n_selected, supersedes, superseded_by
FROM decisions WHERE coalesce(decision = $decision, cycle IN (SELECT cycle FROM so_far)) ORDER BY decided_at DESC

-- name: decision_lines
SELECT line, family, value, reliability, rank, family_rank, if(selected, 'kept', 'dropped') AS choice, outcome
FROM decision_lines WHERE decision = $decision
QUALIFY row_number() OVER (ORDER BY NOT selected, rank, line) <= $most_plots
ORDER BY NOT selected, rank, line

-- name: decision_values
SELECT trait, line, predicted FROM decision_values WHERE decision = $decision
QUALIFY row_number() OVER (ORDER BY line NOT IN (SELECT line FROM decision_lines WHERE decision = $decision AND selected), line, trait) <= $most_predictions
ORDER BY trait, line

-- name: decision_outcomes
SELECT decision, trait, cycle, trial, n_selected, n_rest, selected_mean, check_mean, lead_over_rest, lead_se, predicted_lead
FROM decision_outcomes JOIN cycles USING (cycle)
WHERE coalesce(decision = $decision, cycle IN (SELECT cycle FROM so_far))
ORDER BY cycle_number DESC, decision, trait, trial
